/*-------------------------------------------------------------------------
 *
 * position.h
 *	  Handing out global positions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_POSITION_H
#define SYNCSUB_STORE_POSITION_H

#include "datatype/timestamp.h"

#include "pg/extension.h"

/* Returns the last position drawn, whether or not it was committed. */
extern int64 syncsub_position_last(void);

/*
 * Does the same under the lock that a draw takes, which saves a writer one
 * lock.
 */
extern int64 syncsub_position_before_draw(void);

/*
 * Does the same, and makes sure that a crash will not take the sequence back.
 */
extern int64 syncsub_position_last_durable(void);

/*
 * Returns how far readers of the feed may go, at most.  That is the last
 * position, unless setval() has moved the sequence of an empty store: a
 * parallel restore can do so before its first event arrives.  Nor do they
 * follow a setval() towards the end of the range, which could not be undone.
 */
extern int64 syncsub_position_last_to_follow(void);

/* Raises 22023 if a caller's after_position has not been drawn yet. */
extern void syncsub_position_check_after(int64 after);

/*
 * Takes so many consecutive positions, and returns the first.  If asked to, it
 * also gives the present time, and no other draw is given the same microsecond.
 */
extern int64 syncsub_position_draw(int count, TimestampTz *unique_time);

/* Counts the positions up to this one, without the jumps to new timelines. */
extern int64 syncsub_positions_used(int64 up_to);

/* Moves one of the extension's sequences on to a value, if it is behind. */
extern void syncsub_sequence_reach(SyncsubRel which, int64 value);

/* Draws the next value, and makes it a higher one than this if need be. */
extern int64 syncsub_sequence_next(SyncsubRel which, int64 above);

#endif /* SYNCSUB_STORE_POSITION_H */
