/*-------------------------------------------------------------------------
 *
 * lookahead.c
 *	  Knowing which events each partition is to get next.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "pg/lock.h"
#include "replay/collector.h"
#include "replay/lookahead.h"
#include "store/feed.h"
#include "store/reader.h"
#include "subscription/cache.h"
#include "subscription/misses.h"

/*
 * The partitions' lists share this many positions.  Each goes on to the end of
 * a write.
 */
#define MAX_POSITIONS 65536

/*
 * Each pass may read twice as much as the last, so that a short-lived process
 * pays little.
 */
#define FIRST_PASS_ROWS 2048

/*
 * No asynchronous subscription takes an event of this range, so the one that
 * has read it spares the others that.
 */
static struct
{
	uint64 cache;
	int64 after;
	int64 up_to;
} quiet;

static void
start_over(SyncsubLookahead *lookahead, TransactionId version, int count)
{
	lookahead->count = 0;
	MemoryContextReset(lookahead->context);
	lookahead->partitions = MemoryContextAllocZero(
		lookahead->context, sizeof(SyncsubUpcoming) * count);
	lookahead->version = version;
	lookahead->erased_before = InvalidSubTransactionId;
	lookahead->count = count;
	lookahead->pass_rows = FIRST_PASS_ROWS;
}

static bool
has_erased(void)
{
	return syncsub_lock_is_ours(SYNCSUB_LOCK_ERASURE, 0, ExclusiveLock);
}

static bool
may_lack_events(const SyncsubLookahead *lookahead)
{
	return lookahead->erased_before != InvalidSubTransactionId &&
		   !(FullTransactionIdEquals(lookahead->erased_in,
									 GetTopFullTransactionIdIfAny()) &&
			 SubTransactionIsActive(lookahead->erased_before));
}

static void
drop_first(SyncsubPositionList *list, int count)
{
	list->count -= count;
	memmove(list->positions, list->positions + count,
			sizeof(int64) * list->count);
	if (list->count > 0)
		return;
	pfree(list->positions);
	*list = (SyncsubPositionList){0};
}

static void
begin_at(SyncsubUpcoming *upcoming, int64 checkpoint)
{
	SyncsubPositionList *list = &upcoming->list;
	int passed = 0;

	if (checkpoint < upcoming->after || checkpoint > upcoming->up_to)
	{
		passed = list->count;
		upcoming->up_to = checkpoint;
	}
	upcoming->after = checkpoint;
	while (passed < list->count && list->positions[passed] <= checkpoint)
		passed++;
	if (passed == 0)
		return;
	drop_first(list, passed);
	drop_first(&upcoming->places, passed);
}

/*
 * Returns the lowest position that is known for a partition with no event, or
 * the limit.
 */
static int64
least_known(const SyncsubLookahead *lookahead, int64 limit)
{
	for (int i = 0; i < lookahead->count; i++)
	{
		if (lookahead->partitions[i].list.count == 0)
			limit = Min(limit, lookahead->partitions[i].up_to);
	}
	return limit;
}

/* One pass over the log. */
typedef struct Pass
{
	SyncsubLookahead *lookahead;
	int64 start;
	int capacity;					   /* of each list */
	bool open[SYNCSUB_MAX_PARTITIONS]; /* is the list still being added to? */
	int wanted; /* the open lists that the pass was begun for */
} Pass;

static void
close_list(Pass *pass, int partition, int64 up_to)
{
	SyncsubUpcoming *upcoming = &pass->lookahead->partitions[partition];

	if (!pass->open[partition])
		return;
	pass->open[partition] = false;
	pass->wanted -= upcoming->up_to == pass->start;
	upcoming->up_to = Max(upcoming->up_to, up_to);
}

/* Returns the event's partition if that list is now full, and otherwise -1. */
static int
note_event(Pass *pass, SyncsubFeed *feed)
{
	int partition = syncsub_partition_of(
		syncsub_reader_peek_stream(&feed->scan), pass->lookahead->count);
	SyncsubUpcoming *upcoming = &pass->lookahead->partitions[partition];
	MemoryContext caller;

	if (!pass->open[partition] || feed->position <= upcoming->up_to)
		return -1;
	caller = MemoryContextSwitchTo(pass->lookahead->context);
	syncsub_positions_add(&upcoming->list, feed->position);
	syncsub_positions_add(&upcoming->places, syncsub_scan_place(&feed->scan));
	MemoryContextSwitchTo(caller);
	return upcoming->list.count >= pass->capacity ? partition : -1;
}

/*
 * Returns the position after which there may be an event for the subscription.
 */
static int64
skip_quiet_range(const SyncsubSubscription *subscription, int64 after,
				 int64 head)
{
	const SyncsubCache *cache = syncsub_cache();
	SyncsubFeed feed;

	Assert(syncsub_cache_is_pinned());
	if (list_length(cache->background) < 2 || cache->async.untyped != NIL ||
		has_erased() || !list_member_ptr(cache->background, subscription))
		return after;
	if (quiet.cache != cache->number || after < quiet.after ||
		after > quiet.up_to)
		quiet.after = quiet.up_to = after;
	quiet.cache = cache->number;
	if (quiet.up_to >= head)
		return head;

	syncsub_feed_begin(&feed, quiet.up_to,
					   Min(head, after + SYNCSUB_MAX_ROWS_READ));
	while (syncsub_feed_next(&feed))
	{
		if (syncsub_cache_for_type(
				&cache->async, syncsub_scan_value(&feed.scan, EVENT_TYPE)) !=
			NIL)
		{
			feed.position--;
			break;
		}
	}
	quiet.up_to = feed.position;
	syncsub_feed_end(&feed);
	return quiet.up_to;
}

/* Returns the position up to which it has read. */
static int64
read_log(Pass *pass, SyncsubSubscription *subscription, int64 head)
{
	/* A list or the pass is to end with this event's write. */
	SyncsubEvent last;
	bool ending = false;
	bool filters = subscription->pull && subscription->predicate;
	int full = -1;
	int rows = 0;
	SyncsubFeed feed;

	syncsub_feed_begin(&feed, skip_quiet_range(subscription, pass->start, head),
					   head);
	while (syncsub_feed_next(&feed))
	{
		bool wanted = syncsub_subscription_takes_type(
			subscription, syncsub_scan_value(&feed.scan, EVENT_TYPE));
		SyncsubEvent event;

		if ((wanted && filters) || ending)
			syncsub_reader_peek(&feed.scan, &event);
		if (ending && !syncsub_same_write(&last, &event))
		{
			if (full >= 0)
				close_list(pass, full, feed.position - 1);
			if (pass->wanted == 0 || rows >= pass->lookahead->pass_rows)
			{
				head = feed.position - 1;
				break;
			}
			ending = false;
			full = -1;
		}

		/*
		 * A consumer must not have to take a partition to find that it has
		 * nothing.
		 */
		if (wanted &&
			(!filters || syncsub_would_receive(subscription, &event, NULL)))
			full = note_event(pass, &feed);
		if (++rows >= pass->lookahead->pass_rows || full >= 0)
		{
			if (!ending)
				syncsub_reader_get_event(&feed.scan, &last);
			ending = true;
		}
	}
	syncsub_feed_end(&feed);
	return feed.blocked ? feed.position : head;
}

static void
read_on(SyncsubLookahead *lookahead, SyncsubSubscription *subscription,
		int64 start, int64 head)
{
	/* Without partitions, a batch reads the log itself. */
	Pass pass = {lookahead, start,
				 subscription->options.partitions > 0 ?
					 MAX_POSITIONS / lookahead->count :
					 1};
	TransactionId version = lookahead->version;
	int64 end;

	for (int i = 0; i < lookahead->count; i++)
	{
		const SyncsubUpcoming *upcoming = &lookahead->partitions[i];

		pass.open[i] = upcoming->up_to >= start &&
					   upcoming->list.count < pass.capacity;
		pass.wanted += pass.open[i] && upcoming->up_to == start;
	}

	/* After an error the lists would be ahead of their ranges. */
	lookahead->version = InvalidTransactionId;
	if (has_erased())
	{
		lookahead->erased_in = GetTopFullTransactionId();
		lookahead->erased_before = GetCurrentSubTransactionId();
	}
	end = read_log(&pass, subscription, head);
	for (int i = 0; i < lookahead->count; i++)
		close_list(&pass, i, end);
	lookahead->version = version;
	lookahead->pass_rows = Min(2 * lookahead->pass_rows, SYNCSUB_MAX_ROWS_READ);
}

bool
syncsub_lookahead_update(SyncsubLookahead *lookahead,
						 SyncsubSubscription *subscription,
						 const SyncsubPartitions *checkpoints, int64 head)
{
	int count = Max(checkpoints->count, 1);
	int64 start;

	if (lookahead->count != count ||
		lookahead->version != subscription->changed_by ||
		may_lack_events(lookahead))
		start_over(lookahead, subscription->changed_by, count);
	for (int i = 0; i < count; i++)
		begin_at(&lookahead->partitions[i], checkpoints->checkpoints[i]);
	start = least_known(lookahead, head);
	if (start < head)
		read_on(lookahead, subscription, start, head);
	return least_known(lookahead, head) == head ||
		   least_known(lookahead, head) == start;
}

int64
syncsub_lookahead_done_up_to(const SyncsubLookahead *lookahead)
{
	int64 position = PG_INT64_MAX;

	for (int i = 0; i < lookahead->count; i++)
	{
		const SyncsubUpcoming *upcoming = &lookahead->partitions[i];

		position = Min(position, upcoming->list.count > 0 ?
									 upcoming->list.positions[0] - 1 :
									 upcoming->up_to);
	}
	return position;
}

int
syncsub_lookahead_next_oldest(const SyncsubLookahead *lookahead,
							  int64 *position)
{
	int64 after = *position;
	int partition = -1;

	for (int i = 0; i < lookahead->count; i++)
	{
		const SyncsubPositionList *list = &lookahead->partitions[i].list;

		if (list->count > 0 && list->positions[0] > after &&
			(partition < 0 || list->positions[0] < *position))
		{
			*position = list->positions[0];
			partition = i;
		}
	}
	return partition;
}
