/*-------------------------------------------------------------------------
 *
 * backlog.c
 *	  Fetching stored events that a subscription has yet to get.
 *
 * A batch ends between writes, because a write's events may satisfy a deferred
 * constraint only together, and because an array handler is to get them in one
 * call.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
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
	SyncsubCut cut;
	SyncsubBatch batch;
	int capacity;
	int rows_read;
	Size bytes;
} Collector;

/* Ascending positions, which are asked for in ascending order. */
typedef struct Positions
{
	const int64 *next;
	const int64 *end;
} Positions;

static Collector
start_collecting(const SyncsubSubscription *subscription, SyncsubCut cut)
{
	return (Collector){subscription,
					   cut,
					   {palloc(sizeof(SyncsubEvent) * cut.size), 0},
					   cut.size};
}

/* Tells whether the batch ends before the scan's event. */
static bool
ends_before(const Collector *collector, SyncsubScan *scan)
{
	const SyncsubBatch *batch = &collector->batch;
	SyncsubEvent next;

	if (collector->cut.before > 0 &&
		syncsub_scan_int(scan, EVENT_POSITION) >= collector->cut.before)
		return true;
	if (batch->count < collector->cut.size &&
		collector->rows_read < MAX_ROWS_READ &&
		collector->bytes < MAX_BATCH_BYTES)
		return false;
	if (batch->count == 0 || collector->cut.inside_write)
		return true;
	slot_getallattrs(scan->slot);
	memcpy(next.values, scan->slot->tts_values, sizeof(next.values));
	memcpy(next.nulls, scan->slot->tts_isnull, sizeof(next.nulls));
	return !syncsub_same_write(&batch->events[batch->count - 1], &next);
}

static void
collect(Collector *collector, SyncsubScan *scan)
{
	SyncsubBatch *batch = &collector->batch;
	SyncsubEvent *event;

	collector->rows_read++;
	if (!syncsub_subscription_takes_type(collector->subscription,
										 syncsub_scan_value(scan, EVENT_TYPE)))
		return;
	if (batch->count == collector->capacity)
	{
		collector->capacity *= 2;
		batch->events = repalloc(batch->events,
								 sizeof(SyncsubEvent) * collector->capacity);
	}

	event = &batch->events[batch->count++];
	syncsub_reader_get_event(scan, event);
	for (SyncsubColumn column = EVENT_DATA; column <= EVENT_TAGS; column++)
	{
		if (!event->nulls[column])
			collector->bytes += toast_raw_datum_size(event->values[column]);
	}
}

static Positions
open_positions(ArrayType *array)
{
	int count;
	const int64 *first = syncsub_unpack_positions(array, &count);

	return (Positions){first, first + count};
}

static bool
has_position(Positions *positions, int64 position)
{
	while (positions->next < positions->end && *positions->next < position)
		positions->next++;
	return positions->next < positions->end && *positions->next == position;
}

static void
mark_repeated(SyncsubBacklog *backlog, ArrayType *first_deliveries,
			  int64 seen_up_to)
{
	Positions first = open_positions(first_deliveries);

	backlog->repeated = palloc(sizeof(bool) * backlog->batch.count);
	for (int i = 0; i < backlog->batch.count; i++)
	{
		int64 position = syncsub_event_position(&backlog->batch.events[i]);

		backlog->repeated[i] = position <= seen_up_to &&
							   !has_position(&first, position);
	}
}

SyncsubBacklog
syncsub_backlog_from_feed(const SyncsubSubscription *subscription, int64 after,
						  int64 head, SyncsubCut cut)
{
	Collector collector = start_collecting(subscription, cut);
	SyncsubBacklog backlog = {.complete = true};
	SyncsubFeed feed;

	syncsub_feed_begin(&feed, after, head);
	while (backlog.complete && syncsub_feed_next(&feed))
	{
		if (ends_before(&collector, &feed.scan))
			backlog.complete = false;
		else
			collect(&collector, &feed.scan);
	}
	syncsub_feed_end(&feed);
	backlog.batch = collector.batch;
	backlog.position = backlog.complete ? feed.position : feed.position - 1;
	return backlog;
}

SyncsubBacklog
syncsub_backlog_from_history(const SyncsubSubscription *subscription,
							 int64 after, int64 head, SyncsubCut cut,
							 int64 seen_up_to)
{
	SyncsubBacklog backlog = syncsub_backlog_from_feed(subscription, after,
													   head, cut);
	SyncsubClaimed claimed = syncsub_misses_claim_range(
		subscription->number, after, backlog.position, true);

	mark_repeated(&backlog, claimed.first_deliveries, seen_up_to);
	return backlog;
}

/* Another session may have delivered or forgotten some since we read them. */
static void
keep_claimed(SyncsubBatch *batch, ArrayType *all_claimed)
{
	Positions claimed = open_positions(all_claimed);
	int kept = 0;

	for (int i = 0; i < batch->count; i++)
	{
		if (has_position(&claimed, syncsub_event_position(&batch->events[i])))
			batch->events[kept++] = batch->events[i];
	}
	batch->count = kept;
}

SyncsubBacklog
syncsub_backlog_from_misses(const SyncsubSubscription *subscription,
							int64 after, int64 head, SyncsubCut cut)
{
	Collector collector = start_collecting(subscription, cut);
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
	SyncsubBacklog backlog = {.position = after};
	SyncsubClaimed claimed;
	SyncsubScan misses;
	SyncsubScan events;

	syncsub_misses_scan(&misses, subscription->number, after, snapshot);
	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   snapshot);
	for (;;)
	{
		int64 position = syncsub_misses_next(&misses);

		backlog.complete = position == 0 || position > head;
		if (backlog.complete)
			break;
		if (syncsub_scan_find(&events, position))
		{
			if (ends_before(&collector, &events))
				break;
			collect(&collector, &events);
		}
		backlog.position = position;
	}
	syncsub_scan_end(&events);
	syncsub_scan_end(&misses);
	UnregisterSnapshot(snapshot);

	claimed = syncsub_misses_claim_range(subscription->number, after,
										 backlog.position, false);
	backlog.batch = collector.batch;
	keep_claimed(&backlog.batch, claimed.all);
	mark_repeated(&backlog, claimed.first_deliveries, PG_INT64_MAX);
	return backlog;
}
