/*-------------------------------------------------------------------------
 *
 * position.h
 *	  Handing out global positions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_POSITION_H
#define SYNCSUB_STORE_POSITION_H

#include "pg/extension.h"

/* Returns the last position drawn, whether or not it was committed. */
extern int64 syncsub_position_last(void);

/* Does the same under the lock that a draw takes, which saves a writer one lock. */
extern int64 syncsub_position_before_draw(void);

/* Does the same, and makes sure that a crash will not take the sequence back. */
extern int64 syncsub_position_last_durable(void);

/* Raises 22023 if a caller's after_position has not been drawn yet. */
extern void syncsub_position_check_after(int64 after);

/* Takes so many consecutive positions, and returns the first. */
extern int64 syncsub_position_draw(int count);

/* Moves one of the extension's sequences on to a value, if it is behind. */
extern void syncsub_sequence_reach(SyncsubRel which, int64 value);

#endif /* SYNCSUB_STORE_POSITION_H */
