/*-------------------------------------------------------------------------
 *
 * timers.h
 *	  The table of timers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_TIMERS_H
#define SYNCSUB_STORE_TIMERS_H

#include "datatype/timestamp.h"
#include "utils/jsonb.h"

#include "store/table_scan.h"

typedef struct SyncsubTimer
{
	text *stream;
	text *key;
	TimestampTz due;
	Datum events;	  /* as they were given; may be toasted */
	Jsonb *inherited; /* metadata from their cause; may be NULL */
	char *role;		  /* that has scheduled it */

	/* These are only read. */
	TimestampTz fire_at; /* not before it is due, nor before its next retry */
	int64 place;		 /* of its row */
} SyncsubTimer;

/* Stores a timer, in place of any with its stream and key. */
extern void syncsub_timers_store(const SyncsubTimer *timer);

/*
 * Deletes one of a stream's timers, or with NULL all, and returns their number.
 */
extern int64 syncsub_timers_delete(const text *stream, const text *key);
extern void syncsub_timers_truncate(void);

/* Clears the error texts of a stream's timers, which may quote its events. */
extern void syncsub_timers_scrub(const text *stream);

/*
 * Keeps others from changing a stream's timers until the transaction ends,
 * unless that means waiting.
 */
extern bool syncsub_timers_try_lock(const text *stream);
extern void syncsub_timers_unlock(const text *stream);

/*
 * Tells whether another open transaction has changed any of a stream's next
 * timers.
 */
extern bool syncsub_timers_are_busy(const text *stream);

/* All fields are private. */
typedef struct SyncsubTimerCursor
{
	SyncsubScan scan;
	const text *stream;
	uint64 changes;
} SyncsubTimerCursor;

/*
 * These give the first of a stream's timers, by when they are due.  Take each
 * before asking for the next.
 */
extern void syncsub_timers_open(SyncsubTimerCursor *cursor, const text *stream);
extern bool syncsub_timers_next(SyncsubTimerCursor *cursor,
								SyncsubTimer *timer);
extern void syncsub_timers_close(SyncsubTimerCursor *cursor);

/*
 * Reads a timer, and returns whether it exists and this transaction has stored
 * it.
 */
extern bool syncsub_timers_find_own(const text *stream, const text *key,
									SyncsubTimer *timer);

/*
 * Goes through the timers as last committed, by the time at which to fire them.
 */
extern void syncsub_timers_scan(SyncsubScan *scan);
extern TimestampTz syncsub_timers_fire_at(SyncsubScan *scan);
extern text *syncsub_timers_stream(SyncsubScan *scan);
extern SyncsubTimer syncsub_timers_unpack(SyncsubScan *scan);

/*
 * Deletes a timer that has been read, unless it has changed since.  The next
 * command sees that.
 */
extern bool syncsub_timers_take(const SyncsubTimer *timer);

/*
 * Puts off the timer that is stored in this place, unless it is gone or busy.
 * Returns its stream if that is its first failure.
 */
extern text *syncsub_timers_fail(int64 place, int sqlstate, const char *error,
								 bool is_attempt);

#endif /* SYNCSUB_STORE_TIMERS_H */
