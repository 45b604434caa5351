/*-------------------------------------------------------------------------
 *
 * sleep.c
 *	  Sleeping between polls.
 *
 * Callers that wait for events poll, because every commit would pay for waking
 * them.  A poll costs a few microseconds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "pg/sleep.h"

#define POLL_INTERVAL_MS 5

void
syncsub_sleep(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

bool
syncsub_sleep_before(TimestampTz deadline)
{
	if (GetCurrentTimestamp() >= deadline)
		return false;
	syncsub_sleep(POLL_INTERVAL_MS);
	return true;
}

void
syncsub_sleep_until(TimestampTz time)
{
	TimestampTz now = GetCurrentTimestamp();

	syncsub_sleep(
		TimestampDifferenceMilliseconds(now, Min(time, now + USECS_PER_SEC)));
}
