/*-------------------------------------------------------------------------
 *
 * own_events.c
 *	  Giving a transaction's uncommitted events to asynchronous handlers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "delivery/deliver.h"
#include "replay/collector.h"
#include "replay/own_events.h"
#include "replay/sieve.h"
#include "store/head.h"
#include "subscription/cache.h"

#define BATCH_SIZE 1000

/*
 * How far a subscription has got, unless that (sub)transaction has been rolled
 * back.
 */
typedef struct Mark
{
	int64 subscription;
	int64 position;
	TransactionId made_by;
} Mark;

/*
 * The list is in TopTransactionContext, so it is valid only in that
 * transaction.  The latest mark comes last.
 */
static List *marks = NIL;
static FullTransactionId marked_in = {0};

/* Returns NULL if there is none. */
static Mark *
latest_mark(int64 subscription)
{
	if (!FullTransactionIdEquals(marked_in, GetTopFullTransactionIdIfAny()))
		marks = NIL;
	for (int i = list_length(marks) - 1; i >= 0; i--)
	{
		Mark *mark = list_nth(marks, i);

		if (mark->subscription == subscription &&
			TransactionIdIsCurrentTransactionId(mark->made_by))
			return mark;
	}
	return NULL;
}

int64
syncsub_own_events_delivered(int64 subscription)
{
	const Mark *mark = latest_mark(subscription);

	return mark ? mark->position : 0;
}

/* Returns the subscription's mark of the current subtransaction. */
static Mark *
find_mark(const SyncsubSubscription *subscription)
{
	Mark *latest = latest_mark(subscription->number);
	MemoryContext caller;
	Mark *mark;

	if (latest && latest->made_by == GetCurrentTransactionId())
		return latest;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	mark = palloc(sizeof(Mark));
	*mark = (Mark){subscription->number,
				   latest ? latest->position :
							Max(subscription->starts_after,
								syncsub_head_before_own_events()),
				   GetCurrentTransactionId()};
	marks = lappend(marks, mark);
	marked_in = GetTopFullTransactionId();
	MemoryContextSwitchTo(caller);
	return mark;
}

/* As in a worker, imported events and those behind a miss are left out. */
static SyncsubBatch
collect(const SyncsubSubscription *subscription, Mark *mark)
{
	SyncsubCollector collector = syncsub_collector_start(
		subscription, (SyncsubCut){BATCH_SIZE});
	ScanKeyData after = syncsub_key_int(1, BTGreaterStrategyNumber,
										mark->position);
	SyncsubSieve sieve;
	SyncsubScan scan;

	syncsub_sieve_begin(&sieve, subscription, 0);
	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   SYNCSUB_CHECKPOINT_SNAPSHOT);
	syncsub_scan_seek(&scan, &after, 1);
	while (syncsub_scan_next(&scan, ForwardScanDirection))
	{
		if (syncsub_scan_is_ours(&scan) &&
			syncsub_subscription_takes_type(
				subscription, syncsub_scan_value(&scan, EVENT_TYPE)) &&
			syncsub_sieve_test(&sieve, &scan) == SYNCSUB_DELIVER)
		{
			if (syncsub_collector_ends_before(&collector, &scan))
				break;
			(void) syncsub_collector_add(&collector, &scan, false);
		}
		mark->position = syncsub_scan_int(&scan, EVENT_POSITION);
	}
	syncsub_scan_end(&scan);
	syncsub_sieve_end(&sieve);
	return collector.batch;
}

int64
syncsub_deliver_own_events(void)
{
	int64 count = 0;
	ListCell *cell;

	if (syncsub_head_before_own_events() == PG_INT64_MAX)
		return 0;
	foreach(cell, syncsub_cache()->background)
	{
		SyncsubSubscription *subscription = lfirst(cell);
		SyncsubBatch batch;

		if (subscription->state != SYNCSUB_RUNNING)
			continue;
		batch = collect(subscription, find_mark(subscription));
		syncsub_deliver_stored(
			&(SyncsubStored){subscription, batch, SYNCSUB_ASYNC});
		count += batch.count;
	}
	return count;
}
