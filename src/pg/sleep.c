/*-------------------------------------------------------------------------
 *
 * sleep.c
 *	  Waiting by looking again and again.
 *
 * Being woken would take shared memory, and so preloading, and would make every
 * commit pay for it.  A look costs a few microseconds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "api/arguments.h"
#include "pg/sleep.h"

#define MOMENT_MS 5

/* Far enough to be never, and near enough not to overflow. */
#define MAX_SECONDS 1e10

TimestampTz
syncsub_arg_deadline(FunctionCallInfo fcinfo, int n, const char *name)
{
	double seconds = DatumGetFloat8(
		DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"),
							syncsub_arg(fcinfo, n, name)));

	if (seconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be negative", name));
	return GetCurrentTimestamp() +
		   (int64) (Min(seconds, MAX_SECONDS) * USECS_PER_SEC);
}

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
	syncsub_sleep(MOMENT_MS);
	return true;
}
