/*-------------------------------------------------------------------------
 *
 * exclusive_lock.c
 *	  The locks that let one transaction at a time write to an exclusive
 *	  subscription.
 *
 * Locking updates a row of syncsub_turns that is there for nothing else.  The
 * row lock makes the next writer wait until commit, and under a fixed snapshot
 * the update fails with 40001 if another has had the lock since.  The lock is
 * taken before any position is drawn, so the handler sees positions in order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/spi.h"
#include "store/dcb_lock.h"
#include "store/table_scan.h"
#include "subscription/exclusive_lock.h"

typedef struct HeldLock
{
	int64 subscription;
	TransactionId holder; /* the (sub)transaction that took it */
} HeldLock;

/*
 * The list is in TopTransactionContext, so it is valid only in that
 * transaction.
 */
static List *held_locks = NIL;
static FullTransactionId held_in = {0};

static HeldLock *
find_entry(int64 subscription)
{
	ListCell *cell;

	if (!FullTransactionIdEquals(held_in, GetTopFullTransactionIdIfAny()))
	{
		held_locks = NIL;
		held_in = GetTopFullTransactionIdIfAny();
	}
	foreach(cell, held_locks)
	{
		if (((HeldLock *) lfirst(cell))->subscription == subscription)
			return lfirst(cell);
	}
	return NULL;
}

/* A rollback to a savepoint can have released the lock. */
static bool
is_held(const SyncsubSubscription *subscription)
{
	HeldLock *entry = find_entry(subscription->number);

	return entry && TransactionIdIsCurrentTransactionId(entry->holder);
}

void
syncsub_exclusive_lock(const SyncsubSubscription *subscription)
{
	HeldLock *entry;

	if (is_held(subscription))
		return;
	Assert(!syncsub_dcb_holds_any_lock());
	syncsub_sql(
		"INSERT INTO @.syncsub_turns AS old VALUES ($1, 1)"
		" ON CONFLICT (subscription) DO UPDATE SET taken = old.taken + 1",
		param_int(subscription->number));

	entry = find_entry(subscription->number);
	if (entry == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		entry = palloc(sizeof(HeldLock));
		held_locks = lappend(held_locks, entry);
		MemoryContextSwitchTo(caller);
	}
	*entry = (HeldLock){subscription->number, GetCurrentTransactionId()};
}

static List *
add_missing(List *missing, List *subscriptions)
{
	ListCell *cell;

	foreach(cell, subscriptions)
	{
		SyncsubSubscription *subscription = lfirst(cell);

		if (subscription->exclusive && subscription->state == SYNCSUB_RUNNING &&
			!is_held(subscription))
			missing = list_append_unique_ptr(missing, subscription);
	}
	return missing;
}

List *
syncsub_exclusive_locks_needed(const SyncsubCache *cache,
							   const SyncsubBatch *batch)
{
	List *missing;

	if (!cache->has_exclusive || batch->count == 0)
		return NIL;

	missing = add_missing(NIL, cache->sync.untyped);
	for (int i = 0; i < batch->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		missing = add_missing(
			missing, syncsub_cache_for_type(
						 &cache->sync, batch->events[i].values[EVENT_TYPE]));
	}
	list_sort(missing, syncsub_compare_ids);
	return missing;
}

void
syncsub_exclusive_lock_all(List *subscriptions)
{
	ListCell *cell;

	foreach(cell, subscriptions)
		syncsub_exclusive_lock(lfirst(cell));
}

void
syncsub_exclusive_locks_delete(ArrayType *subscriptions)
{
	syncsub_sql("DELETE FROM @.syncsub_turns WHERE subscription = ANY ($1)",
				param_ints(subscriptions));
}

bool
syncsub_exclusive_locks_are_free(List *subscriptions)
{
	bool is_free = true;
	ListCell *cell;

	foreach(cell, subscriptions)
	{
		const SyncsubSubscription *subscription = lfirst(cell);
		SyncsubScan scan;

		syncsub_scan_begin(&scan, SYNCSUB_TURNS_BY_SUBSCRIPTION,
						   RowExclusiveLock, NULL);
		if (syncsub_scan_find(&scan, subscription->number))
			is_free &= !TransactionIdIsValid(syncsub_scan_open_writer(&scan));
		syncsub_scan_end(&scan);
	}
	return is_free;
}
