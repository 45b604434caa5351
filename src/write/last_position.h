/*-------------------------------------------------------------------------
 *
 * last_position.h
 *	  Remembering the position at which the transaction's latest call ended.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WRITE_LAST_POSITION_H
#define SYNCSUB_WRITE_LAST_POSITION_H

/* Zero stands for a call without events. */
extern void syncsub_last_position_set(int64 position);
extern int64 syncsub_last_position_get(void);

#endif /* SYNCSUB_WRITE_LAST_POSITION_H */
