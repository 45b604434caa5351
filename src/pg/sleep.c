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

#include "access/transam.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "pg/lock.h"
#include "pg/sleep.h"

#define POLL_INTERVAL_MS 5

/*
 * However many long polls a database has, they look only so often between them.
 */
#define MAX_POLLS_PER_MS 1

/*
 * A long poll ends when its snapshot has kept the dead rows of so many
 * transactions.
 */
#define MAX_TRANSACTIONS_WAITED 1000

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

bool
syncsub_long_poll_sleep(SyncsubLongPoll *poll)
{
	long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
												poll->deadline);
	LOCKTAG tag = syncsub_lock_tag(SYNCSUB_LOCK_LONG_POLL, 0);
	uint64 next;
	int interval;

	if (left == 0)
		return false;
	next = U64FromFullTransactionId(ReadNextFullTransactionId());
	if (poll->began_at == 0)
		poll->began_at = next;
	if (next - poll->began_at > MAX_TRANSACTIONS_WAITED)
		return false;

	syncsub_lock(SYNCSUB_LOCK_LONG_POLL, 0, ShareLock);
	interval = Max(POLL_INTERVAL_MS, LockWaiterCount(&tag) / MAX_POLLS_PER_MS);
	syncsub_sleep(Min(interval, left));
	syncsub_unlock(SYNCSUB_LOCK_LONG_POLL, 0, ShareLock);
	return true;
}
