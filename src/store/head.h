/*-------------------------------------------------------------------------
 *
 * head.h
 *	  Computing the head: the position up to which every writer has finished.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_HEAD_H
#define SYNCSUB_STORE_HEAD_H

/*
 * Holds the head back until the transaction ends.  Call it just before a draw.
 */
extern void syncsub_head_hold_back(void);

/* Does the same for a row that brings its position with it. */
extern void syncsub_head_hold_below(int64 position);

/* Holds the head back, and tells whether that is too late for a position. */
extern bool syncsub_head_may_have_passed(int64 position);

/*
 * Returns the head, at or below which no event will appear.  Raises on a
 * replica.  A crash can take the last events back, but then also all that we
 * commit after this.
 */
extern int64 syncsub_head_compute(void);

/*
 * Does the same for a client, and makes sure that a crash takes nothing back.
 */
extern int64 syncsub_head_compute_durable(void);

/* Returns a durable head up to which the calling statement sees every event. */
extern int64 syncsub_head_for_statement(void);

/* These return an earlier head, which costs nothing to learn. */
extern int64 syncsub_head_known(void);
extern int64 syncsub_head_known_durable(void);

/* Returns a position that all of this transaction's events come after. */
extern int64 syncsub_head_before_own_events(void);

#endif /* SYNCSUB_STORE_HEAD_H */
