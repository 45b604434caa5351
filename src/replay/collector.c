/*-------------------------------------------------------------------------
 *
 * collector.c
 *	  Gathering events into a batch, and deciding where it ends.
 *
 * A batch ends between writes, because a write's events may satisfy a deferred
 * constraint only together, and because an array handler is to get them in one
 * call.  Any other handler gets a write that is too large in parts, in one
 * transaction.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"

#include "replay/collector.h"
#include "store/reader.h"

#define MAX_BATCH_BYTES ((Size) 8 * 1024 * 1024)

/*
 * The memory that an event takes on its way to the handler, besides its
 * payload.
 */
#define EVENT_OVERHEAD 600

/*
 * A batch that has passed this many events commits before it calls the handler.
 * Each of a row of failures would otherwise pass them all again.
 */
#define MAX_PASSED 32

SyncsubCollector
syncsub_collector_start(const SyncsubSubscription *subscription, SyncsubCut cut)
{
	return (SyncsubCollector){
		.subscription = subscription,
		.batch.events = palloc(sizeof(SyncsubEvent) * cut.size),
		.held = palloc(sizeof(bool) * cut.size),
		.cut = cut,
		.capacity = cut.size};
}

bool
syncsub_collector_ends_before(SyncsubCollector *collector, SyncsubScan *scan)
{
	const SyncsubBatch *batch = &collector->batch;
	SyncsubEvent next;

	if (collector->cut.before > 0 &&
		syncsub_scan_int(scan, EVENT_POSITION) >= collector->cut.before)
		return true;
	if (collector->for_handler < collector->cut.size &&
		collector->rows_read < SYNCSUB_MAX_ROWS_READ &&
		collector->bytes < MAX_BATCH_BYTES)
		return false;
	if (collector->cut.inside_write)
		return true;
	syncsub_reader_peek(scan, &next);
	if (!syncsub_same_write(collector->rows_read >= SYNCSUB_MAX_ROWS_READ ?
								&collector->at_limit :
								&batch->events[batch->count - 1],
							&next))
		return true;
	collector->unfinished = collector->bytes >= MAX_BATCH_BYTES &&
							!collector->subscription->handler.takes_array;
	return collector->unfinished;
}

bool
syncsub_collector_wants_type(SyncsubCollector *collector, SyncsubScan *scan)
{
	if (++collector->rows_read == SYNCSUB_MAX_ROWS_READ)
		syncsub_reader_get_event(scan, &collector->at_limit);
	return syncsub_subscription_takes_type(
		collector->subscription, syncsub_scan_value(scan, EVENT_TYPE));
}

bool
syncsub_collector_add(SyncsubCollector *collector, SyncsubScan *scan, bool held)
{
	SyncsubBatch *batch = &collector->batch;
	SyncsubEvent *event;

	if (!held && collector->for_handler == 0 && collector->passed >= MAX_PASSED)
		return false;
	if (batch->count == collector->capacity)
	{
		collector->capacity *= 2;
		batch->events = repalloc(batch->events,
								 sizeof(SyncsubEvent) * collector->capacity);
		collector->held = repalloc(collector->held,
								   sizeof(bool) * collector->capacity);
	}
	collector->held[batch->count] = held;
	collector->for_handler += !held;
	collector->passed += held;

	event = &batch->events[batch->count++];
	syncsub_reader_get_event(scan, event);
	collector->bytes += EVENT_OVERHEAD;
	for (SyncsubColumn column = EVENT_DATA; column <= EVENT_TAGS; column++)
	{
		if (!event->nulls[column])
			collector->bytes += toast_raw_datum_size(event->values[column]);
	}
	return true;
}
