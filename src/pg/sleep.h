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

#endif /* SYNCSUB_PG_SLEEP_H */
