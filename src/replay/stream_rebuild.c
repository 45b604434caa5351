/*-------------------------------------------------------------------------
 *
 * stream_rebuild.c
 *	  Rebuilding a projection stream by stream, while its subscription runs.
 *
 * The streams are taken in byte order, a batch in each transaction.  The
 * rebuild first waits for the open writers, so a stream that it passes unseen
 * has had only the present handler.
 *
 * For a synchronous subscription, a batch keeps its streams' short locks until
 * it commits.  It waits for a stream only while it has no other lock, so it
 * cannot deadlock with a writer that holds several.  For an asynchronous one,
 * locking the checkpoints is enough.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/extension.h"
#include "pg/sleep.h"
#include "pool/make_way.h"
#include "pool/request.h"
#include "replay/stream_rebuild.h"
#include "replay/streams.h"
#include "store/head.h"
#include "store/position.h"
#include "store/reader.h"
#include "store/stream.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/exclusive_lock.h"
#include "subscription/misses.h"

/* Batches are sized to take about this long, since their writers wait. */
#define BATCH_MS 15
#define MAX_GROWTH 4

/* A best-effort delivery is given this long to end. */
#define PAUSE_MS 5

/* Each stream of a batch takes a place in the server's lock table. */
#define MAX_STREAMS 256

static void
require_running(const SyncsubSubscription *subscription)
{
	if (subscription->state != SYNCSUB_RUNNING)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"subscription \"%s\" is %s, and cannot be rebuilt stream by stream",
				subscription->id, syncsub_state_names[subscription->state]),
			errhint("Set it running with syncsub_catch_up()."));
}

static void
require_streams(SyncsubSubscription *subscription)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub filter test", ALLOCSET_DEFAULT_SIZES);
	SyncsubScan scan;

	syncsub_stream_scan_none(&scan);
	while (syncsub_scan_next(&scan, ForwardScanDirection))
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		SyncsubEvent event;

		syncsub_reader_peek(&scan, &event);
		if (syncsub_subscription_takes_type(subscription,
											event.values[EVENT_TYPE]) &&
			syncsub_would_receive(subscription, &event, NULL))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" cannot be rebuilt stream by stream",
					   subscription->id),
				errdetail("It matches %s, which has no stream.",
						  syncsub_describe_event(&event)),
				errhint(
					"Rebuild all of it, with a reset function that takes no arguments."));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	syncsub_scan_end(&scan);
	MemoryContextDelete(context);
}

void
syncsub_stream_rebuild_begin(const SyncsubRun *run, Form_pg_proc reset)
{
	SyncsubSubscription *subscription = syncsub_cache_find(run->subscription);

	Assert(syncsub_cache_is_pinned());
	require_running(subscription);
	require_streams(subscription);
	syncsub_checkpoint_begin_streams(
		run->subscription,
		reset ? get_namespace_name(reset->pronamespace) : NULL,
		reset ? NameStr(reset->proname) : NULL);

	/* Writing the row tells the writers under fixed snapshots. */
	syncsub_catalog_set_state(run->subscription, SYNCSUB_RUNNING);
}

static bool
is_not_rebuilding(const SyncsubRun *run,
				  const SyncsubSubscription *subscription)
{
	return subscription->state != SYNCSUB_REBUILDING;
}

/*
 * Without this pause, the next batch would always be quicker than the workers.
 */
static void
let_workers_in(int64 subscription)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													   SYNCSUB_BATCH_MS);
	int64 head = syncsub_head_compute();

	while (syncsub_checkpoint_latest(subscription).position < head &&
		   GetCurrentTimestamp() < deadline && syncsub_worker_ask())
		syncsub_sleep(1);
}

/*
 * Waits for the next stream.  It is kept, so that a busy one gets its turn,
 * unless we have to wait for another lock too.
 */
static void
await_next_stream(const SyncsubSubscription *subscription)
{
	SyncsubCheckpoint checkpoint = syncsub_checkpoint_latest(
		subscription->number);
	text *next = checkpoint.last_stream ?
					 syncsub_stream_after(checkpoint.last_stream) :
					 NULL;
	SyncsubStream stream;

	if (next == NULL)
		return;
	syncsub_stream_lock(&stream, next);
	if (subscription->exclusive ||
		!syncsub_checkpoint_lock(subscription->number, false, &checkpoint))
		syncsub_stream_unlock(&stream);
}

/*
 * Returns the streams from this one on that are free and fill a batch, and
 * counts their events.
 */
static List *
take_streams(text *next, bool lock, int64 size, int64 *events)
{
	List *streams = NIL;

	for (; next && list_length(streams) < MAX_STREAMS;
		 next = syncsub_stream_after(next))
	{
		SyncsubStream stream;

		if (!lock)
			stream.version = syncsub_stream_version_in(
				next, SYNCSUB_TRANSACTION_SNAPSHOT);
		else if (!syncsub_stream_try_lock(&stream, next))
			break;
		if (streams != NIL && *events + stream.version > size)
		{
			if (lock)
				syncsub_stream_unlock(&stream);
			break;
		}
		*events += stream.version;
		streams = lappend(streams, next);
	}
	return streams;
}

/* Writing the row also fails the writers whose snapshots lack our changes. */
static SyncsubStep
finish(SyncsubRun *run)
{
	int64 number;
	SyncsubState state = syncsub_catalog_lock(run->id, &number);

	if (number != run->subscription)
		syncsub_run_refuse_cancelled(run);
	syncsub_catalog_note_rebuild(number, state);
	syncsub_checkpoint_end_streams(number);
	syncsub_run_measure(run, run->progress.total, run->progress.total);
	return SYNCSUB_STEP_FINISHED;
}

static void
rebuild_batch(SyncsubStreamRebuild *rebuild, SyncsubRun *run,
			  SyncsubSubscription *subscription,
			  const SyncsubCheckpoint *checkpoint, text *first)
{
	TimestampTz started_at = GetCurrentTimestamp();
	int64 events = 0;
	bool locks = !subscription->async && !rebuild->in_one_transaction;
	List *streams = take_streams(first, locks, rebuild->size, &events);
	int64 in_time;

	if (streams == NIL)
		return;
	if (locks && !syncsub_misses_try_lock_streams(run->subscription, streams))
	{
		rebuild->met_delivery = true;
		rebuild->size = 0;
		return;
	}
	syncsub_streams_rebuild(subscription, checkpoint, streams, &run->batcher);
	in_time = events * BATCH_MS * 1000 /
			  Max(GetCurrentTimestamp() - started_at, 1);
	rebuild->size = Min(in_time, Max(rebuild->size, events * MAX_GROWTH));
	syncsub_run_measure(run, checkpoint->done + events, run->progress.total);
	syncsub_checkpoint_save_stream(run->subscription, llast(streams),
								   &run->progress);
}

SyncsubStep
syncsub_stream_rebuild_step(SyncsubStreamRebuild *rebuild, SyncsubRun *run)
{
	SyncsubSubscription *subscription;
	SyncsubCheckpoint checkpoint;
	text *first;

	if (rebuild->met_delivery)
		syncsub_sleep(PAUSE_MS);
	rebuild->met_delivery = false;
	run->never_extends = true;
	syncsub_lock_extension();

	/* Reading before we have this lock could deadlock with a REINDEX. */
	syncsub_lock_relation(SYNCSUB_EVENTS, RowExclusiveLock);
	subscription = syncsub_run_recheck(run, is_not_rebuilding);
	if (!rebuild->in_one_transaction && !subscription->async)
		await_next_stream(subscription);
	else if (!rebuild->in_one_transaction)
	{
		let_workers_in(run->subscription);
		syncsub_make_way_for_session(run->subscription);
	}

	subscription = syncsub_run_lock(run, is_not_rebuilding, &checkpoint);
	require_running(subscription);
	syncsub_run_measure(run, checkpoint.done,
						syncsub_positions_used(syncsub_position_last()));
	first = syncsub_stream_after(checkpoint.last_stream);
	if (first == NULL)
		return finish(run);

	if (subscription->async)
		syncsub_partitions_lock(run->subscription);
	else if (subscription->exclusive)
		syncsub_exclusive_lock(subscription);
	rebuild_batch(rebuild, run, subscription, &checkpoint, first);
	return SYNCSUB_STEP_MORE;
}
