/*-------------------------------------------------------------------------
 *
 * make_way.c
 *	  Keeping workers off a subscription, or off all of them.
 *
 * A session first takes a lock, and then looks for claims.  A worker first
 * claims, and then looks for the lock.  So one of the two always sees the
 * other.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "pg/lock.h"
#include "pg/sleep.h"
#include "pool/make_way.h"
#include "pool/request.h"
#include "pool/shared.h"

#define ALL_SUBSCRIPTIONS 0
#define TICK_MS 100

/* Returns whether there was a claim to end. */
static bool
ask_to_give_way(int64 subscription)
{
	bool found = false;

	foreach_seat(seat)
	{
		const SyncsubDatabase *database = seat->database;

		if (seat->subscription != 0 && database &&
			database->oid == MyDatabaseId && seat->latch != MyLatch &&
			(subscription == ALL_SUBSCRIPTIONS ||
			 subscription == seat->subscription))
			seat->give_way = found = true;
	}
	return found;
}

static void
wait_for_claims(int64 subscription)
{
	syncsub_pool_start();
	while (syncsub_pool != NULL)
	{
		bool found;

		syncsub_pool_lock();
		found = ask_to_give_way(subscription);
		syncsub_pool_unlock();
		if (!found)
			break;
		syncsub_sleep(1);
	}
}

/*
 * A signal handler cannot take the lock.  At worst, it asks the claim after the
 * one that it saw.
 */
static void
tick(void)
{
	if (syncsub_pool != NULL)
		(void) ask_to_give_way(ALL_SUBSCRIPTIONS);
}

void
syncsub_make_way_while(void (*wait)(void *), void *arg)
{
	static TimeoutId ticker = MAX_TIMEOUTS;

	syncsub_pool_start();
	if (ticker == MAX_TIMEOUTS)
		ticker = RegisterTimeout(USER_TIMEOUT, tick);
	enable_timeout_every(
		ticker, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TICK_MS),
		TICK_MS);
	PG_TRY();
	{
		wait(arg);
	}
	PG_FINALLY();
	{
		disable_timeout(ticker, false);
	}
	PG_END_TRY();
}

void
syncsub_make_way_for_erasure(void)
{
	if (syncsub_lock_is_ours(SYNCSUB_LOCK_ERASURE, 0, ExclusiveLock))
		return;
	syncsub_lock(SYNCSUB_LOCK_ERASURE, 0, ExclusiveLock);
	syncsub_lock(SYNCSUB_LOCK_SINCE, GetCurrentTimestamp(), ShareLock);
	wait_for_claims(ALL_SUBSCRIPTIONS);
}

void
syncsub_make_way_for_session(int64 subscription)
{
	syncsub_lock(SYNCSUB_LOCK_REPLAY, subscription, ShareLock);
	wait_for_claims(subscription);
}

bool
syncsub_must_keep_off(int64 subscription)
{
	return syncsub_lock_is_taken(SYNCSUB_LOCK_ERASURE, 0) ||
		   syncsub_lock_is_taken(SYNCSUB_LOCK_REPLAY, subscription);
}
