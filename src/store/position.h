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

/* The highest position handed out so far, whether or not it was committed. */
extern int64 syncsub_position_last(void);

/* The same for a writer, who needs no other lock for it than to draw. */
extern int64 syncsub_position_before_draw(void);

/* The same, and not even a crash will hand out a position up to it again. */
extern int64 syncsub_position_last_durable(void);

/* Takes so many consecutive positions, and returns the first. */
extern int64 syncsub_position_draw(int count);

/* Moves one of the extension's sequences on to a value, if it is behind. */
extern void syncsub_sequence_reach(SyncsubRel which, int64 value);

#endif /* SYNCSUB_STORE_POSITION_H */
