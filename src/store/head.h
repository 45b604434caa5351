/*-------------------------------------------------------------------------
 *
 * head.h
 *	  Computing the head: the position up to which every writer has finished.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_HEAD_H
#define SYNCSUB_STORE_HEAD_H

/* Holds the head back until the transaction ends.  Call it just before a draw. */
extern void syncsub_head_hold_back(void);

/* Returns the head, at or below which no event will appear.  Raises on a replica. */
extern int64 syncsub_head_compute(void);

/* Returns an earlier head, which costs nothing to learn. */
extern int64 syncsub_head_known(void);

#endif /* SYNCSUB_STORE_HEAD_H */
