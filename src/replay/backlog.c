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
#include "utils/snapmgr.h"

#include "replay/backlog.h"
#include "store/feed.h"
#include "store/reader.h"
#include "subscription/misses.h"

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

	syncsub_reader_get_event(scan, event);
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
