/*-------------------------------------------------------------------------
 *
 * sleep.h
 *	  Sleeping between polls.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_SLEEP_H
#define SYNCSUB_PG_SLEEP_H

#include "datatype/timestamp.h"

/* Sleeps, and can be cancelled. */
extern void syncsub_sleep(long milliseconds);

/* Sleeps for one poll interval, or returns false if the deadline has passed. */
extern bool syncsub_sleep_before(TimestampTz deadline);

/*
 * Sleeps until a time, or until the latch is set.  Clocks jump, so it never
 * sleeps for over a second.
 */
extern void syncsub_sleep_until(TimestampTz time);

/* A client's wait for events.  Start with zeroes but for the first field. */
typedef struct SyncsubLongPoll
{
	TimestampTz deadline;
	uint64 began_at; /* in transactions */
} SyncsubLongPoll;

/*
 * Sleeps until the next look.  Returns false if the deadline has passed, or the
 * wait's snapshot has begun to do harm.
 */
extern bool syncsub_long_poll_sleep(SyncsubLongPoll *poll);

#endif /* SYNCSUB_PG_SLEEP_H */
