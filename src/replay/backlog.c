/*-------------------------------------------------------------------------
 *
 * backlog.c
 *	  Fetching stored events that a subscription has yet to get.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pg/datum.h"
#include "replay/backlog.h"
#include "replay/sieve.h"
#include "store/feed.h"
#include "store/reader.h"

/* Ascending positions, which are asked for in ascending order. */
typedef struct Positions
{
	const int64 *next;
	const int64 *end;
} Positions;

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

static bool
was_seen(const SyncsubPartitions *seen, const SyncsubEvent *event)
{
	return syncsub_event_position(event) <=
		   syncsub_partitions_checkpoint(seen, syncsub_event_stream(event));
}

/*
 * An event's miss tells whether it is new to the handler.  Without one, "seen"
 * does, and if that is NULL it is not new.
 */
static void
mark_repeated(SyncsubBacklog *backlog, SyncsubClaimed claimed,
			  const SyncsubPartitions *seen)
{
	Positions missed = open_positions(claimed.all);
	Positions first = open_positions(claimed.first_deliveries);

	backlog->repeated = palloc(sizeof(bool) * backlog->batch.count);
	for (int i = 0; i < backlog->batch.count; i++)
	{
		const SyncsubEvent *event = &backlog->batch.events[i];
		int64 position = syncsub_event_position(event);

		backlog->repeated[i] = has_position(&missed, position) ?
								   !has_position(&first, position) :
								   seen == NULL || was_seen(seen, event);
	}
}

/* Returns false if the batch ends before the scan's event. */
static bool
sift(SyncsubCollector *collector, SyncsubSieve *sieve, SyncsubScan *scan,
	 SyncsubPositionList *spared)
{
	SyncsubVerdict verdict = syncsub_sieve_test(sieve, scan);

	if (verdict != SYNCSUB_SPARE)
		return syncsub_collector_add(collector, scan, verdict == SYNCSUB_HOLD);
	if (spared)
		syncsub_positions_add(spared, syncsub_scan_int(scan, EVENT_POSITION));
	collector->passed++;
	return true;
}

static void
take_batch(SyncsubBacklog *backlog, const SyncsubCollector *collector)
{
	backlog->batch = collector->batch;
	backlog->unfinished = collector->unfinished;
}

/* Takes the held events out of the batch, and records them as misses. */
static void
set_held_aside(SyncsubBacklog *backlog, SyncsubSubscription *subscription,
			   const bool *held)
{
	SyncsubBatch *batch = &backlog->batch;
	SyncsubMisses misses;
	int kept = 0;

	syncsub_misses_begin(&misses, false);
	for (int i = 0; i < batch->count; i++)
	{
		misses.repeated = backlog->repeated && backlog->repeated[i];
		if (held[i])
		{
			syncsub_miss(&misses, subscription, &batch->events[i], "held",
						 NULL);
			continue;
		}
		if (backlog->repeated)
			backlog->repeated[kept] = backlog->repeated[i];
		batch->events[kept++] = batch->events[i];
	}
	syncsub_misses_end(&misses);
	batch->count = kept;
}

/*
 * Collects from the feed, but for the events that "done" covers if it is given.
 */
static SyncsubBacklog
follow_feed(SyncsubCollector *collector, int64 after, int64 head,
			const SyncsubPartitions *done, SyncsubPositionList *spared)
{
	SyncsubBacklog backlog = {.complete = true};
	SyncsubSieve sieve;
	SyncsubFeed feed;

	syncsub_sieve_begin(&sieve, collector->subscription, after);
	syncsub_feed_begin(&feed, after, head);
	while (backlog.complete && syncsub_feed_next(&feed))
	{
		SyncsubEvent event;

		backlog.complete = !syncsub_collector_ends_before(collector,
														  &feed.scan);
		if (!backlog.complete ||
			!syncsub_collector_wants_type(collector, &feed.scan))
			continue;
		if (done)
			syncsub_reader_peek(&feed.scan, &event);
		if (done == NULL || !was_seen(done, &event))
			backlog.complete = sift(collector, &sieve, &feed.scan, spared);
	}
	syncsub_feed_end(&feed);
	syncsub_sieve_end(&sieve);
	take_batch(&backlog, collector);
	backlog.position = backlog.complete ? feed.position : feed.position - 1;
	return backlog;
}

SyncsubBacklog
syncsub_backlog_from_feed(SyncsubSubscription *subscription, int64 after,
						  int64 head, SyncsubCut cut,
						  const SyncsubPartitions *seen)
{
	SyncsubCollector collector = syncsub_collector_start(subscription, cut);
	SyncsubBacklog backlog = follow_feed(&collector, after, head,
										 seen->count > 0 ? seen : NULL, NULL);

	set_held_aside(&backlog, subscription, collector.held);
	return backlog;
}

SyncsubBacklog
syncsub_backlog_from_upcoming(SyncsubSubscription *subscription,
							  const SyncsubUpcoming *upcoming, SyncsubCut cut)
{
	SyncsubCollector collector = syncsub_collector_start(subscription, cut);
	SyncsubBacklog backlog = {0};
	SyncsubSieve sieve;
	const int64 *positions = upcoming->list.positions;
	int count = upcoming->list.count;
	SyncsubScan events;
	int next;

	syncsub_sieve_begin(&sieve, subscription, 0);
	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   SYNCSUB_TRANSACTION_SNAPSHOT);
	for (next = 0; next < count; next++)
	{
		if (!syncsub_scan_find_at(&events, positions[next],
								  upcoming->places.positions[next]))
			continue;
		if (syncsub_collector_ends_before(&collector, &events))
			break;
		if (syncsub_collector_wants_type(&collector, &events) &&
			!sift(&collector, &sieve, &events, NULL))
			break;
	}
	syncsub_scan_end(&events);
	syncsub_sieve_end(&sieve);

	take_batch(&backlog, &collector);
	backlog.complete = next == count;
	backlog.position = backlog.complete ? upcoming->up_to : positions[next] - 1;
	set_held_aside(&backlog, subscription, collector.held);
	return backlog;
}

SyncsubBacklog
syncsub_backlog_from_history(SyncsubSubscription *subscription, int64 after,
							 int64 head, SyncsubCut cut,
							 const SyncsubPartitions *seen)
{
	SyncsubCollector collector = syncsub_collector_start(subscription, cut);
	SyncsubPositionList spared = {0};
	SyncsubBacklog backlog = follow_feed(&collector, after, head, NULL,
										 &spared);
	SyncsubClaimed claimed = syncsub_misses_claim_range(
		subscription->number, after, backlog.position,
		syncsub_positions_array(&spared), true);

	mark_repeated(&backlog, claimed, seen);

	set_held_aside(&backlog, subscription, collector.held);
	return backlog;
}

/* Another session may have delivered or forgotten some since we read them. */
static void
keep_claimed(SyncsubBacklog *backlog, SyncsubClaimed claimed)
{
	SyncsubBatch *batch = &backlog->batch;
	Positions all = open_positions(claimed.all);
	int kept = 0;

	for (int i = 0; i < batch->count; i++)
	{
		if (has_position(&all, syncsub_event_position(&batch->events[i])))
			batch->events[kept++] = batch->events[i];
	}
	batch->count = kept;
	mark_repeated(backlog, claimed, NULL);
}

static bool
is_stuck(const SyncsubSubscription *subscription, HTAB *stuck,
		 SyncsubScan *scan)
{
	const SyncsubHeldStream *entry;
	SyncsubEvent event;
	text *stream;

	syncsub_reader_peek(scan, &event);
	stream = syncsub_subscription_stream(subscription, &event);
	entry = hash_search(stuck, &stream, HASH_FIND, NULL);
	return entry && entry->from <= syncsub_event_position(&event);
}

static bool
was_skipped(const SyncsubTried *tried, SyncsubScan *miss)
{
	int64 position = syncsub_scan_int(miss, MISS_POSITION);

	return position > tried->skipped_after &&
		   position < tried->skipped_before &&
		   syncsub_text_is(syncsub_scan_value(miss, MISS_REASON), "failed");
}

SyncsubBacklog
syncsub_backlog_from_misses(const SyncsubSubscription *subscription,
							int64 after, int64 head, SyncsubCut cut,
							const SyncsubTried *tried)
{
	SyncsubCollector collector = syncsub_collector_start(subscription, cut);
	SyncsubBacklog backlog = {.position = after};
	SyncsubPositionList spared = {0};
	SyncsubScan misses;
	SyncsubScan events;

	syncsub_misses_scan(&misses, subscription->number, after,
						SYNCSUB_TRANSACTION_SNAPSHOT);
	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   SYNCSUB_TRANSACTION_SNAPSHOT);
	for (;;)
	{
		int64 position = syncsub_misses_next(&misses);

		backlog.complete = position == 0 || position > head;
		if (backlog.complete)
			break;
		if (syncsub_scan_find(&events, position))
		{
			bool wanted;

			if (syncsub_collector_ends_before(&collector, &events))
				break;
			wanted = syncsub_collector_wants_type(&collector, &events);
			if ((tried->stuck &&
				 is_stuck(subscription, tried->stuck, &events)) ||
				was_skipped(tried, &misses))
			{
				syncsub_positions_add(&spared, position);
				collector.passed++;
			}
			else if (wanted &&
					 !syncsub_collector_add(&collector, &events, false))
				break;
		}
		backlog.position = position;
	}
	syncsub_scan_end(&events);
	syncsub_scan_end(&misses);

	take_batch(&backlog, &collector);
	keep_claimed(&backlog, syncsub_misses_claim_range(
							   subscription->number, after, backlog.position,
							   syncsub_positions_array(&spared), false));
	return backlog;
}

static int
compare_events(const void *left, const void *right)
{
	int64 a = syncsub_event_position(left);
	int64 b = syncsub_event_position(right);

	return (a > b) - (a < b);
}

static SyncsubBacklog
sort_collected(const SyncsubCollector *collector)
{
	SyncsubBacklog backlog = {0};
	SyncsubBatch *batch = &backlog.batch;

	take_batch(&backlog, collector);
	qsort(batch->events, batch->count, sizeof(SyncsubEvent), compare_events);
	if (batch->count > 0)
		backlog.position = syncsub_event_position(
			&batch->events[batch->count - 1]);
	return backlog;
}

SyncsubBacklog
syncsub_backlog_from_collected(const SyncsubCollector *collector,
							   const SyncsubPositionList *misses)
{
	SyncsubBacklog backlog = sort_collected(collector);

	keep_claimed(&backlog,
				 syncsub_misses_claim(collector->subscription->number,
									  syncsub_positions_array(misses)));
	return backlog;
}

SyncsubBacklog
syncsub_backlog_from_streams(const SyncsubCollector *collector,
							 const SyncsubPositionList *misses)
{
	SyncsubBacklog backlog = {.batch = collector->batch};

	if (misses->count == 0)
	{
		backlog.repeated = memset(palloc(sizeof(bool) * backlog.batch.count),
								  true, sizeof(bool) * backlog.batch.count);
		return backlog;
	}
	backlog = sort_collected(collector);
	mark_repeated(&backlog,
				  syncsub_misses_claim_all(collector->subscription->number,
										   syncsub_positions_array(misses)),
				  NULL);
	return backlog;
}
