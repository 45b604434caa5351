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
#include "utils/timestamp.h"

#include "pg/lock.h"
#include "pg/sleep.h"
#include "pool/make_way.h"
#include "pool/request.h"
#include "pool/shared.h"

#define ALL_SUBSCRIPTIONS 0

/* Returns whether there was a claim to end. */
static bool
ask_to_give_way(int64 subscription)
{
	bool found = false;

	syncsub_pool_lock();
	foreach_seat(seat)
	{
		if (seat->subscription != 0 && seat->database->oid == MyDatabaseId &&
			seat->latch != MyLatch &&
			(subscription == ALL_SUBSCRIPTIONS ||
			 subscription == seat->subscription))
			seat->give_way = found = true;
	}
	syncsub_pool_unlock();
	return found;
}

static void
wait_for_claims(int64 subscription)
{
	syncsub_pool_start();
	while (syncsub_pool != NULL && ask_to_give_way(subscription))
		syncsub_sleep(1);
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
