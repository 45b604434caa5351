/*-------------------------------------------------------------------------
 *
 * timeout.c
 *	  Cutting a handler's call short, even if it catches the error.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "pg/timeout.h"

/*
 * A handler that has ignored cancels for this long takes its process with it.
 */
#define TERMINATE_AFTER_MS 1000

static TimeoutId timer = MAX_TIMEOUTS;
static int limit = 0;
static volatile sig_atomic_t times_fired = 0;

void
syncsub_interrupt(int times_before)
{
	if (times_before >= TERMINATE_AFTER_MS / SYNCSUB_INTERRUPT_MS)
		ProcDiePending = true;
	QueryCancelPending = true;
	InterruptPending = true;
}

static void
fire(void)
{
	syncsub_interrupt(times_fired++);
}

void
syncsub_timeout_set(int milliseconds)
{
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, fire);
	limit = milliseconds;
}

void
syncsub_timeout_start(void)
{
	if (limit > 0)
		enable_timeout_every(
			timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), limit),
			SYNCSUB_INTERRUPT_MS);
}

void
syncsub_timeout_stop(void)
{
	if (limit == 0)
		return;
	disable_timeout(timer, false);
	if (times_fired > 0)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("canceling handler due to timeout"));
}

int
syncsub_timeout_reset(void)
{
	int exceeded;

	if (limit == 0)
		return 0;
	disable_timeout(timer, false);
	exceeded = times_fired > 0 ? limit : 0;
	if (exceeded)
		QueryCancelPending = false;
	times_fired = limit = 0;
	return exceeded;
}

int
syncsub_timeout_limit(void)
{
	return limit;
}

bool
syncsub_timeout_is_exceeded(void)
{
	return times_fired > 0;
}
