/*-------------------------------------------------------------------------
 *
 * feed.c
 *	  Reading all events in position order, without ever skipping one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"

#include "event/event.h"
#include "event/name_set.h"
#include "pg/sleep.h"
#include "store/empty_range.h"
#include "store/feed.h"
#include "store/head.h"
#include "store/position.h"
#include "store/reader.h"
#include "store/replica.h"
#include "store/restore.h"

typedef struct Request
{
	Tuplestorestate *result;
	SyncsubNames types; /* none means all */
	int64 position;
	int64 last_given;
	int64 wanted;
	bool blocked;
} Request;

static void
begin_range(SyncsubScan *scan, Snapshot snapshot, int64 after, int64 head)
{
	ScanKeyData keys[] = {syncsub_key_int(1, BTGreaterStrategyNumber, after),
						  syncsub_key_int(1, BTLessEqualStrategyNumber, head)};

	syncsub_scan_begin(scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   snapshot);
	syncsub_scan_seek(scan, keys, lengthof(keys));
}

/* Returns PG_INT64_MAX at the end of the scan. */
static int64
next_position(SyncsubScan *scan)
{
	return syncsub_scan_next(scan, ForwardScanDirection) ?
			   syncsub_scan_int(scan, EVENT_POSITION) :
			   PG_INT64_MAX;
}

void
syncsub_feed_begin(SyncsubFeed *feed, int64 after, int64 head)
{
	feed->position = feed->latest_position = after;
	feed->head = head;
	feed->blocked = false;
	begin_range(&feed->scan, SYNCSUB_TRANSACTION_SNAPSHOT, after, head);

	/* A fixed snapshot is older than the head, so compare with a newer one. */
	if (IsolationUsesXactSnapshot())
		begin_range(&feed->latest, SYNCSUB_LATEST_SNAPSHOT, after, head);
}

bool
syncsub_feed_next(SyncsubFeed *feed)
{
	int64 position = next_position(&feed->scan);

	if (IsolationUsesXactSnapshot())
	{
		if (feed->latest_position <= feed->position)
			feed->latest_position = next_position(&feed->latest);
		feed->blocked = feed->latest_position < position;
		if (feed->blocked)
			return false;
	}
	feed->position = Max(feed->position, Min(position, feed->head));
	return position != PG_INT64_MAX;
}

void
syncsub_feed_end(SyncsubFeed *feed)
{
	syncsub_scan_end(&feed->scan);
	if (IsolationUsesXactSnapshot())
		syncsub_scan_end(&feed->latest);
}

static void
read_up_to(Request *request, int64 head)
{
	SyncsubFeed feed;

	if (head <= request->position)
		return;
	syncsub_feed_begin(&feed, request->position, head);
	while (request->wanted > 0 && syncsub_feed_next(&feed))
	{
		if (request->types.count > 0 &&
			!syncsub_names_contain(&request->types,
								   syncsub_scan_value(&feed.scan, EVENT_TYPE)))
			continue;
		syncsub_reader_put_row(&feed.scan, request->result);
		request->last_given = feed.position;
		request->wanted--;
	}
	request->position = feed.position;
	request->blocked = feed.blocked;
	syncsub_feed_end(&feed);
}

void
syncsub_feed_read(int64 after, int64 max_count, ArrayType *types,
				  TimestampTz deadline, Tuplestorestate *result)
{
	Request request = {.result = result,
					   .position = after,
					   .last_given = after,
					   .wanted = max_count};
	SyncsubLongPoll poll = {deadline};

	syncsub_refuse_on_replica("reading the feed");
	/* While a restore is running, the sequence may not have been set yet. */
	if (!syncsub_restore_is_running())
		syncsub_position_check_after(after);
	if (types)
	{
		request.types = syncsub_names_from_array(PointerGetDatum(types));
		request.position = syncsub_empty_range_skip(types, after);
	}

	/* A consumer that is far behind has no need of the very latest head. */
	read_up_to(&request, syncsub_head_known_durable());
	while (request.wanted > 0 && !request.blocked)
	{
		read_up_to(&request, syncsub_head_compute_durable());
		if (request.wanted < max_count || request.blocked ||
			!syncsub_long_poll_sleep(&poll))
			break;
	}
	if (types)
		syncsub_empty_range_note(types, request.last_given, request.position);
}

int64
syncsub_feed_last_committed(void)
{
	int64 position = 0;
	SyncsubScan scan;

	begin_range(&scan, SYNCSUB_LATEST_SNAPSHOT, 0, PG_INT64_MAX);
	while (position == 0 && syncsub_scan_next(&scan, BackwardScanDirection))
	{
		if (!syncsub_scan_is_ours(&scan))
			position = syncsub_scan_int(&scan, EVENT_POSITION);
	}
	syncsub_scan_end(&scan);
	return position;
}

char *
syncsub_feed_describe(int64 position)
{
	char *description = NULL;
	SyncsubEvent event;
	SyncsubScan scan;

	begin_range(&scan, SYNCSUB_TRANSACTION_SNAPSHOT, position - 1, position);
	if (syncsub_scan_next(&scan, ForwardScanDirection))
	{
		syncsub_reader_get_event(&scan, &event);
		description = syncsub_describe_event(&event);
	}
	syncsub_scan_end(&scan);
	return description;
}

int64
syncsub_feed_end_of_write(int64 position)
{
	SyncsubEvent first;
	SyncsubEvent next;
	SyncsubScan scan;

	begin_range(&scan, SYNCSUB_TRANSACTION_SNAPSHOT, position - 1,
				PG_INT64_MAX);
	if (next_position(&scan) == position)
	{
		syncsub_reader_get_event(&scan, &first);
		while (syncsub_scan_next(&scan, ForwardScanDirection))
		{
			syncsub_reader_peek(&scan, &next);
			if (!syncsub_same_write(&first, &next))
				break;
			position = syncsub_event_position(&next);
		}
	}
	syncsub_scan_end(&scan);
	return position;
}
