/*-------------------------------------------------------------------------
 *
 * feed.c
 *	  Reading all events in position order, without ever skipping one.
 *
 * Positions commit out of order, so a reader must know how far the log is
 * settled.  Before it draws its first position, a writer takes a shared lock
 * whose tag holds the last position drawn so far, and keeps it until its
 * transaction ends, prepared or not.  Nobody ever waits for these locks; they
 * are there to be seen.
 *
 * A reader reads the sequence, then finds the lowest such tag, then takes its
 * snapshot.  A position at or below the sequence's value was drawn before the
 * reader looked, so its writer either still has a lower tag or has ended, and
 * then the snapshot shows the outcome.  The lesser of the two is the head.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"

#include "utils/snapmgr.h"

#include "event/event.h"
#include "store/feed.h"
#include "pg/lock.h"
#include "store/replica.h"
#include "store/position.h"

/* What was settled once stays settled, for as long as the sequence exists. */
static Oid known_sequence = InvalidOid;
static int64 known_head = 0;

void
syncsub_feed_hold_back(void)
{
	static FullTransactionId announced_in = {0};
	FullTransactionId transaction = GetTopFullTransactionId();

	if (FullTransactionIdEquals(announced_in, transaction))
		return;
	syncsub_lock_until_end(SYNCSUB_LOCK_FEED, syncsub_position_before_draw());
	announced_in = transaction;
}

int64
syncsub_feed_known_head(void)
{
	return known_sequence == syncsub_extension()->rels[SYNCSUB_POSITIONS] ?
			   known_head :
			   0;
}

int64
syncsub_feed_head(void)
{
	int64 known = syncsub_feed_known_head();
	int64 last;

	syncsub_refuse_on_replica("reading the feed");
	last = syncsub_position_last_durable();
	known_head = last <= known ?
					 last :
					 (int64) syncsub_lowest_lock_key(SYNCSUB_LOCK_FEED, last);
	known_sequence = syncsub_extension()->rels[SYNCSUB_POSITIONS];

	/*
	 * A tag can be lower than need be, if others drew while it was being made.
	 */
	if (last > known)
		known_head = Max(known_head, known);
	return known_head;
}

static void
begin_range(SyncsubScan *scan, Snapshot snapshot, int64 after, int64 head)
{
	ScanKeyData keys[] = {syncsub_key_int(1, BTGreaterStrategyNumber, after),
						  syncsub_key_int(1, BTLessEqualStrategyNumber, head)};

	syncsub_scan_begin(scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   RegisterSnapshot(snapshot));
	syncsub_scan_seek(scan, keys, lengthof(keys));
}

static void
end_range(SyncsubScan *scan)
{
	syncsub_scan_end(scan);
	UnregisterSnapshot(scan->snapshot);
}

/* Past the end, the position is the highest there is. */
static int64
next_position(SyncsubScan *scan)
{
	return syncsub_scan_next(scan, ForwardScanDirection) ?
			   DatumGetInt64(syncsub_scan_value(scan, EVENT_POSITION)) :
			   PG_INT64_MAX;
}

void
syncsub_feed_begin(SyncsubFeed *feed, int64 after, int64 head)
{
	feed->position = feed->latest_position = after;
	feed->head = head;
	feed->blocked = false;
	begin_range(&feed->scan, GetTransactionSnapshot(), after, head);

	/* A fixed snapshot is older than the head, so compare with a newer one. */
	if (IsolationUsesXactSnapshot())
		begin_range(&feed->latest, GetLatestSnapshot(), after, head);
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
	end_range(&feed->scan);
	if (IsolationUsesXactSnapshot())
		end_range(&feed->latest);
}
