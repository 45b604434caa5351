/*-------------------------------------------------------------------------
 *
 * exclusive_lock.c
 *	  The turns that writers take for exclusive subscriptions.
 *
 * Taking a turn updates a row that is there for nothing else.  The row lock
 * makes the next writer wait until commit, and under a fixed snapshot the
 * update fails with 40001 if another has had the turn since.  A turn is taken
 * before any position is drawn, so the handler sees positions in order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "pg/spi.h"
#include "subscription/exclusive_lock.h"

/* A rollback to a savepoint can give a turn back. */
static bool
has_turn(const SyncsubSubscription *subscription)
{
	return FullTransactionIdIsValid(subscription->turn_taken_in) &&
		   FullTransactionIdEquals(subscription->turn_taken_in,
								   GetTopFullTransactionIdIfAny()) &&
		   TransactionIdIsCurrentTransactionId(subscription->turn_holder);
}

void
syncsub_exclusive_lock(SyncsubSubscription *subscription)
{
	if (has_turn(subscription))
		return;
	syncsub_sql(
		"INSERT INTO @.syncsub_turns AS turn VALUES ($1, 1)"
		" ON CONFLICT (subscription) DO UPDATE SET taken = turn.taken + 1",
		"i", subscription->number);
	subscription->turn_holder = GetCurrentTransactionId();
	subscription->turn_taken_in = GetTopFullTransactionId();
}

static List *
add_missing(List *missing, List *subscriptions)
{
	ListCell *cell;

	foreach(cell, subscriptions)
	{
		SyncsubSubscription *subscription = lfirst(cell);

		if (subscription->exclusive && subscription->state == SYNCSUB_RUNNING &&
			!has_turn(subscription))
			missing = list_append_unique_ptr(missing, subscription);
	}
	return missing;
}

static int
compare_ids(const ListCell *a, const ListCell *b)
{
	return strcmp(((SyncsubSubscription *) lfirst(a))->id,
				  ((SyncsubSubscription *) lfirst(b))->id);
}

List *
syncsub_exclusive_locks_needed(const SyncsubCache *cache,
							   const SyncsubBatch *batch)
{
	List *missing;

	if (!cache->has_exclusive || batch->count == 0)
		return NIL;

	missing = add_missing(NIL, cache->untyped);
	for (int i = 0; i < batch->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		missing = add_missing(
			missing,
			syncsub_cache_for_type(cache, batch->events[i].values[EVENT_TYPE]));
	}
	list_sort(missing, compare_ids);
	return missing;
}

void
syncsub_exclusive_lock_all(List *subscriptions)
{
	ListCell *cell;

	foreach(cell, subscriptions)
		syncsub_exclusive_lock(lfirst(cell));
}
