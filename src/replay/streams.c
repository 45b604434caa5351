/*-------------------------------------------------------------------------
 *
 * streams.c
 *	  Resetting some streams of a projection, and replaying their events.
 *
 * A stream can be of any length, so the events are delivered in parts.  Each
 * stream is reset just before the part that has its first event.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "delivery/callback.h"
#include "delivery/deliver.h"
#include "pg/memory.h"
#include "replay/own_events.h"
#include "replay/streams.h"
#include "store/stream.h"
#include "subscription/holds.h"
#include "subscription/misses.h"
#include "subscription/partitions.h"
#include "subscription/reset.h"

/*
 * Larger parts are slower, since they need fresh memory and outgrow the caches.
 * But with misses, each part can make a stream start over.
 */
#define PART_SIZE 64

typedef struct Replay
{
	SyncsubSubscription *subscription;
	const SyncsubCheckpoint *checkpoint;
	List *streams;
	SyncsubBatcher
		*batcher; /* NULL if only the events that it has had are repeated */
	int64 starts_after; /* it has had none up to here */
	SyncsubPartitions limits;
	int64 forwarded; /* it has had this transaction's events up to here too */
	bool has_misses;

	/* The stream that is next, and how much of it has been delivered. */
	int next;
	int64 version;
} Replay;

typedef struct Part
{
	SyncsubCollector collector;
	SyncsubScan misses;
	SyncsubPositionList missed;
} Part;

/* Returns false if the part is full before the stream's end. */
static bool
collect_stream(Replay *replay, Part *part, text *stream)
{
	const SyncsubSubscription *subscription = replay->subscription;
	int64 limit = syncsub_partitions_checkpoint(&replay->limits, stream);
	bool full = false;
	SyncsubScan scan;

	syncsub_stream_scan(&scan, stream, replay->version, AccessShareLock,
						SYNCSUB_TRANSACTION_SNAPSHOT);
	while (syncsub_scan_next(&scan, ForwardScanDirection))
	{
		int64 position = syncsub_scan_int(&scan, EVENT_POSITION);
		bool wanted;
		bool missed;

		if (position > limit && position > replay->forwarded)
			break;
		if (position > limit && !syncsub_scan_is_ours(&scan))
			continue;
		full = syncsub_collector_ends_before(&part->collector, &scan);
		if (full)
			break;
		replay->version = syncsub_scan_int(&scan, EVENT_VERSION);
		wanted = syncsub_collector_wants_type(&part->collector, &scan);
		missed = replay->has_misses &&
				 syncsub_misses_find(&part->misses, subscription->number,
									 position) != SYNCSUB_NOT_MISSED;
		if (replay->batcher == NULL &&
			(missed || position <= replay->starts_after))
			continue;
		if (missed)
			syncsub_positions_add(&part->missed, position);
		if (wanted)
			(void) syncsub_collector_add(&part->collector, &scan, false);
	}
	syncsub_scan_end(&scan);
	return !full;
}

/* Returns the next part, and the streams that begin in it. */
static SyncsubBacklog
collect_part(Replay *replay, List **begun)
{
	Part part = {syncsub_collector_start(
		replay->subscription,
		(SyncsubCut){replay->has_misses ? SYNCSUB_MAX_BATCH_SIZE : PART_SIZE})};

	syncsub_misses_scan(&part.misses, replay->subscription->number, 0,
						SYNCSUB_TRANSACTION_SNAPSHOT);
	for (; replay->next < list_length(replay->streams); replay->next++)
	{
		text *stream = list_nth(replay->streams, replay->next);
		bool is_new = replay->version == 0;
		bool complete = collect_stream(replay, &part, stream);

		if (is_new && (complete || replay->version > 0))
			*begun = lappend(*begun, stream);
		if (!complete)
			break;
		replay->version = 0;
	}
	syncsub_scan_end(&part.misses);
	return syncsub_backlog_from_streams(&part.collector, &part.missed);
}

static void
reset_streams(const Replay *replay, List *streams)
{
	SyncsubSavedRole caller = {0};

	syncsub_call_reset_each(
		replay->batcher && replay->checkpoint->reset_name ?
			syncsub_enter_named_reset(replay->checkpoint, &caller) :
			syncsub_reset_enter(replay->subscription, &caller),
		streams);
	syncsub_role_restore(&caller);
}

/* Returns the version of the stream that has been delivered in part, or 0. */
static int64
end_of_unfinished(const Replay *replay)
{
	if (replay->version == 0 || replay->subscription->async)
		return 0;
	return syncsub_stream_version_in(list_nth(replay->streams, replay->next),
									 SYNCSUB_TRANSACTION_SNAPSHOT);
}

static void
replay_part(Replay *replay)
{
	List *begun = NIL;
	SyncsubBacklog backlog = collect_part(replay, &begun);
	int64 end;

	reset_streams(replay, begun);
	end = end_of_unfinished(replay);
	if (replay->batcher)
		syncsub_batch_deliver(replay->batcher, replay->subscription, &backlog,
							  SYNCSUB_REBUILD);
	else
		syncsub_deliver_stored(&(SyncsubStored){replay->subscription,
												backlog.batch, SYNCSUB_ERASURE,
												backlog.repeated});

	/*
	 * On a first delivery the handler may have appended to that stream, and so
	 * have had an event out of turn.  When it starts over, all are repeats.
	 */
	if (end != end_of_unfinished(replay))
		replay->version = 0;
}

static void
run_replay(Replay *replay)
{
	const SyncsubCheckpoint *checkpoint = replay->checkpoint;
	const SyncsubSubscription *subscription = replay->subscription;
	MemoryContext context = syncsub_borrow_context();
	MemoryContext caller = MemoryContextSwitchTo(context);

	if (subscription->state == SYNCSUB_REBUILDING)
		replay->limits.checkpoints[0] = checkpoint->position;
	else if (subscription->async)
		syncsub_partitions_read(&replay->limits, subscription->number,
								checkpoint->position);
	else
		replay->limits.checkpoints[0] = PG_INT64_MAX;
	replay->forwarded = syncsub_own_events_delivered(subscription->number);
	replay->has_misses = syncsub_misses_hold_streams(subscription->number,
													 replay->streams);

	while (replay->next < list_length(replay->streams))
	{
		MemoryContextReset(context);
		replay_part(replay);
	}
	MemoryContextSwitchTo(caller);
	syncsub_return_context(context);
}

void
syncsub_streams_rebuild(SyncsubSubscription *subscription,
						const SyncsubCheckpoint *checkpoint, List *streams,
						SyncsubBatcher *batcher)
{
	Replay replay = {subscription, checkpoint, streams, batcher};

	run_replay(&replay);
	if (subscription->async && replay.has_misses)
		syncsub_holds_wake(subscription, streams, GetCurrentTimestamp());
}

void
syncsub_streams_repeat(SyncsubSubscription *subscription,
					   const SyncsubCheckpoint *checkpoint, text *stream)
{
	Replay replay = {subscription, checkpoint, list_make1(stream)};

	if (checkpoint->last_stream == NULL ||
		syncsub_stream_comes_after(stream, checkpoint->last_stream))
		replay.starts_after = subscription->starts_after;
	run_replay(&replay);
}
