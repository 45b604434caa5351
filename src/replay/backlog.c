/*-------------------------------------------------------------------------
 *
 * backlog.c
 *	  Fetching stored events that a subscription has yet to get.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "api/arguments.h"
#include "replay/backlog.h"
#include "store/feed.h"
#include "subscription/misses.h"
#include "store/stream.h"

#define MAX_BATCH_BYTES ((Size) 8 * 1024 * 1024)

/* Passing over events of other types takes time too. */
#define MAX_ROWS_READ 50000

typedef struct Collector
{
	const SyncsubSubscription *subscription;
	SyncsubBatch batch;
	int limit;
	int rows_read;
	Size bytes;
} Collector;

static Collector
start_collecting(const SyncsubSubscription *subscription, int limit)
{
	return (Collector){
		subscription, {palloc(sizeof(SyncsubEvent) * limit), 0}, limit};
}

static bool
is_full(const Collector *collector)
{
	return collector->batch.count >= collector->limit ||
		   collector->rows_read >= MAX_ROWS_READ ||
		   collector->bytes >= MAX_BATCH_BYTES;
}

static void
collect(Collector *collector, SyncsubScan *scan)
{
	SyncsubEvent *event = &collector->batch.events[collector->batch.count];

	collector->rows_read++;
	if (!syncsub_subscription_takes_type(collector->subscription,
										 syncsub_scan_value(scan, EVENT_TYPE)))
		return;

	syncsub_scan_copy_event(scan, event);
	collector->batch.count++;
	for (SyncsubColumn column = EVENT_DATA; column <= EVENT_TAGS; column++)
	{
		if (!event->nulls[column])
			collector->bytes += toast_datum_size(event->values[column]);
	}
}

SyncsubBacklog
syncsub_backlog_from_feed(const SyncsubSubscription *subscription, int64 after,
						  int64 head, int limit)
{
	Collector collector = start_collecting(subscription, limit);
	SyncsubFeed feed;

	syncsub_feed_begin(&feed, after, head);
	while (!is_full(&collector) && syncsub_feed_next(&feed))
		collect(&collector, &feed.scan);
	syncsub_feed_end(&feed);
	return (SyncsubBacklog){collector.batch, feed.position,
							feed.position >= head};
}

/* Another session may have delivered or forgotten some since we read them. */
static void
keep_claimed(SyncsubBatch *batch, ArrayType *claimed)
{
	int count;
	const int64 *positions = syncsub_unpack_positions(claimed, &count);
	int kept = 0;
	int next = 0;

	for (int i = 0; i < batch->count; i++)
	{
		int64 position = DatumGetInt64(batch->events[i].values[EVENT_POSITION]);

		while (next < count && positions[next] < position)
			next++;
		if (next < count && positions[next] == position)
			batch->events[kept++] = batch->events[i];
	}
	batch->count = kept;
}

SyncsubBacklog
syncsub_backlog_from_misses(const SyncsubSubscription *subscription,
							int64 after, int64 head, int limit)
{
	Collector collector = start_collecting(subscription, limit);
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
	SyncsubBacklog backlog = {.position = after};
	SyncsubScan misses;
	SyncsubScan events;

	syncsub_misses_scan(&misses, subscription->number, after, snapshot);
	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   snapshot);
	for (;;)
	{
		int64 position = syncsub_misses_next(&misses);

		backlog.complete = position == 0 || position > head;
		if (backlog.complete || is_full(&collector))
			break;
		if (syncsub_scan_find(&events, position))
			collect(&collector, &events);
		backlog.position = position;
	}
	syncsub_scan_end(&events);
	syncsub_scan_end(&misses);
	UnregisterSnapshot(snapshot);

	backlog.batch = collector.batch;
	keep_claimed(&backlog.batch,
				 syncsub_misses_claim_range(subscription->number, after,
											backlog.position));
	return backlog;
}

/*
 * Looks at the next event of the stream that the subscription matches.  If that
 * is missed too, its own check will look further.
 */
static void
check_successor(SyncsubSubscription *subscription, const SyncsubEvent *missed,
				int64 seen_up_to, SyncsubScan *misses)
{
	SyncsubScan stream;

	syncsub_stream_scan(&stream, DatumGetTextPP(missed->values[EVENT_STREAM]),
						DatumGetInt64(missed->values[EVENT_VERSION]),
						AccessShareLock, misses->snapshot);
	while (syncsub_scan_next(&stream, ForwardScanDirection))
	{
		int64 position = DatumGetInt64(
			syncsub_scan_value(&stream, EVENT_POSITION));
		SyncsubMissKind kind;
		SyncsubEvent later;

		if (position > seen_up_to)
			break;
		if (!syncsub_subscription_takes_type(
				subscription, syncsub_scan_value(&stream, EVENT_TYPE)))
			continue;
		kind = syncsub_misses_find(misses, subscription->number, position);
		if (kind == SYNCSUB_MISSED)
			break;
		syncsub_scan_copy_event(&stream, &later);
		if (kind == SYNCSUB_NOT_MISSED &&
			syncsub_would_receive(subscription, &later, NULL))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" cannot catch up in stream order",
					   subscription->id),
				errdetail(
					"It missed %s, and has since handled version %lld.",
					syncsub_describe_event(missed),
					(long long) DatumGetInt64(later.values[EVENT_VERSION])),
				errhint(
					"Rebuild it, or pass out_of_order => true if the order does not matter."));
	}
	syncsub_scan_end(&stream);
}

void
syncsub_backlog_check_order(SyncsubSubscription *subscription, int64 seen_up_to)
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
		syncsub_scan_copy_event(&events, &missed);
		if (!missed.nulls[EVENT_STREAM])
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
