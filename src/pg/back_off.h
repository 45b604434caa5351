/*-------------------------------------------------------------------------
 *
 * back_off.h
 *	  When to try again after a failure.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_BACK_OFF_H
#define SYNCSUB_PG_BACK_OFF_H

#include "datatype/timestamp.h"

#define SYNCSUB_FIRST_BACK_OFF_MS 100
#define SYNCSUB_MAX_BACK_OFF_MS 3000

/* All is zero before the first failure. */
typedef struct SyncsubRetry
{
	int64 attempts;	   /* the failures that were the event's fault */
	int64 back_off_ms; /* the last delay */
	TimestampTz at;
} SyncsubRetry;

/* Returns the state after one more failure. */
static inline SyncsubRetry
syncsub_back_off(SyncsubRetry before, bool is_attempt, TimestampTz now)
{
	int64 delay = Max(2 * Min(before.back_off_ms, SYNCSUB_MAX_BACK_OFF_MS / 2),
					  SYNCSUB_FIRST_BACK_OFF_MS);

	return (SyncsubRetry){before.attempts + is_attempt, delay,
						  now + delay * 1000};
}

/*
 * A time further off than any back-off means that the clock has been set back.
 */
static inline bool
syncsub_is_due(TimestampTz retry_at, TimestampTz now)
{
	return retry_at <= now ||
		   retry_at > now + (int64) 2 * SYNCSUB_MAX_BACK_OFF_MS * 1000;
}

#endif /* SYNCSUB_PG_BACK_OFF_H */
