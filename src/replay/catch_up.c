/*-------------------------------------------------------------------------
 *
 * catch_up.c
 *	  Delivering the events that a subscription has missed.
 *
 * Live deliveries must not overtake the misses.  So a running subscription
 * either gets all of them in one batch, with writers locked out, or is paused
 * until the last.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "replay/backlog.h"
#include "replay/catch_up.h"
#include "store/reader.h"
#include "store/stream.h"
#include "subscription/catalog.h"
#include "subscription/exclusive_lock.h"
#include "subscription/misses.h"

/* A running subscription tries to catch up on this many without a pause. */
#define FEW_MISSES 100

/*
 * Starts on the events that must not have been handled before this one: those
 * that follow in its stream, or for an exclusive subscription in the store.
 */
static void
scan_successors(SyncsubScan *scan, const SyncsubSubscription *subscription,
				const SyncsubEvent *missed, Snapshot snapshot)
{
	if (subscription->exclusive)
	{
		ScanKeyData after = syncsub_key_int(1, BTGreaterStrategyNumber,
											syncsub_event_position(missed));

		syncsub_scan_begin(scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
						   snapshot);
		syncsub_scan_seek(scan, &after, 1);
	}
	else
		syncsub_stream_scan(scan, DatumGetTextPP(missed->values[EVENT_STREAM]),
							DatumGetInt64(missed->values[EVENT_VERSION]),
							AccessShareLock, snapshot);
}

/*
 * Looks at the next such event that the subscription matches.  If that is
 * missed too, its own check will look further.
 */
static void
check_successor(SyncsubSubscription *subscription, const SyncsubEvent *missed,
				int64 seen_up_to, SyncsubScan *misses)
{
	SyncsubScan scan;

	scan_successors(&scan, subscription, missed, misses->snapshot);
	while (syncsub_scan_next(&scan, ForwardScanDirection))
	{
		int64 position = syncsub_scan_int(&scan, EVENT_POSITION);
		SyncsubMissKind kind;
		SyncsubEvent later;

		if (position > seen_up_to)
			break;
		if (!syncsub_subscription_takes_type(
				subscription, syncsub_scan_value(&scan, EVENT_TYPE)))
			continue;
		kind = syncsub_misses_find(misses, subscription->number, position);
		if (kind == SYNCSUB_MISSED)
			break;
		syncsub_reader_get_event(&scan, &later);
		if (kind == SYNCSUB_NOT_MISSED &&
			syncsub_would_receive(subscription, &later, NULL))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" cannot catch up in order",
					   subscription->id),
				errdetail("It missed %s, and has since handled %s.",
						  syncsub_describe_event(missed),
						  syncsub_describe_event(&later)),
				errhint(
					"Rebuild it, or pass out_of_order => true if the order does not matter."));
	}
	syncsub_scan_end(&scan);
}

/*
 * Raises if the handler has seen an event that must come after a missed one.
 * It has seen none beyond the given position.
 */
static void
check_order(SyncsubSubscription *subscription, int64 seen_up_to)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub order check", ALLOCSET_DEFAULT_SIZES);
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
	SyncsubScan misses;
	SyncsubScan probe;
	SyncsubScan events;
	int64 position;

	syncsub_misses_scan(&misses, subscription->number, 0, snapshot);
	syncsub_misses_scan(&probe, subscription->number, 0, snapshot);
	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   snapshot);
	while ((position = syncsub_misses_next(&misses)) != 0)
	{
		MemoryContext caller;
		SyncsubEvent missed;

		if (!syncsub_scan_find(&events, position))
			continue;
		caller = MemoryContextSwitchTo(context);
		syncsub_reader_get_event(&events, &missed);
		if (subscription->exclusive || !missed.nulls[EVENT_STREAM])
			check_successor(subscription, &missed, seen_up_to, &probe);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	syncsub_scan_end(&events);
	syncsub_scan_end(&probe);
	syncsub_scan_end(&misses);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(context);
}

static void
require_order(const SyncsubCatchUp *catch_up, SyncsubSubscription *subscription,
			  int64 checkpoint)
{
	if (!catch_up->out_of_order)
		check_order(subscription,
					subscription->async ? checkpoint : PG_INT64_MAX);
}

void
syncsub_catch_up_begin(const SyncsubCatchUp *catch_up, SyncsubRun *run)
{
	int64 checkpoint = syncsub_checkpoint_latest(run->subscription).position;
	SyncsubSubscription *subscription;

	syncsub_run_measure(run, 0, syncsub_misses_count(run->subscription));
	subscription = syncsub_cache_find(run->subscription);
	if (subscription->state != SYNCSUB_RUNNING ||
		run->progress.total <= FEW_MISSES)
		return;
	require_order(catch_up, subscription, checkpoint);
	syncsub_catalog_set_state(run->subscription, SYNCSUB_PAUSED);
	syncsub_checkpoint_save(run->subscription, checkpoint, &run->progress);
}

static bool
is_not_rebuilding(const SyncsubRun *run,
				  const SyncsubSubscription *subscription)
{
	return subscription->state != SYNCSUB_REBUILDING;
}

SyncsubStep
syncsub_catch_up_step(SyncsubCatchUp *catch_up, SyncsubRun *run,
					  SyncsubHandover *handover)
{
	SyncsubCheckpoint checkpoint;
	SyncsubSubscription *subscription = syncsub_run_lock(run, is_not_rebuilding,
														 &checkpoint);
	int64 head = syncsub_handover_begin_step(
		handover, subscription, subscription->state == SYNCSUB_RUNNING);
	SyncsubBacklog backlog;
	bool running;
	bool last;

	subscription = syncsub_run_recheck(run, is_not_rebuilding);
	running = subscription->state == SYNCSUB_RUNNING;
	if (running && !handover->ready)
		return SYNCSUB_STEP_AT_HEAD;

	/*
	 * While it is running, the handler may get later events between our steps.
	 */
	if (running || !catch_up->order_checked)
		require_order(catch_up, subscription, checkpoint.position);
	catch_up->order_checked = true;
	if (subscription->exclusive && !subscription->async)
		syncsub_exclusive_lock(subscription);

	backlog = syncsub_backlog_from_misses(subscription, catch_up->position,
										  Max(head, checkpoint.position),
										  syncsub_batch_cut(&run->batcher));
	last = syncsub_handover_try_finish(
		handover, subscription, backlog.complete,
		run->progress.done + backlog.batch.count > 0);
	if (running && !last)
		syncsub_catalog_set_state(run->subscription, SYNCSUB_PAUSED);
	syncsub_batch_deliver(&run->batcher, subscription, &backlog,
						  SYNCSUB_CATCH_UP);

	catch_up->position = backlog.position;
	syncsub_run_measure(run, run->progress.done + backlog.batch.count,
						run->progress.total);
	syncsub_checkpoint_save(run->subscription, checkpoint.position,
							last ? NULL : &run->progress);
	return syncsub_handover_end_step(handover);
}
