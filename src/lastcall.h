/*-------------------------------------------------------------------------
 *
 * lastcall.h
 *	  Remembering the position at which the transaction's latest call ended.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_LASTCALL_H
#define SYNCSUB_LASTCALL_H

/* Zero stands for a call without events. */
extern void syncsub_remember_position(int64 position);

#endif /* SYNCSUB_LASTCALL_H */
