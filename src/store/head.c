/*-------------------------------------------------------------------------
 *
 * head.c
 *	  Computing the head: the position up to which every writer has finished.
 *
 * Positions commit out of order, so a reader must know how far the log is
 * settled.  Before it draws its first position, a writer takes a shared lock
 * whose key is the last position drawn so far, and keeps it until its
 * transaction ends, prepared or not.  Nobody ever waits for these locks; they
 * are there to be seen.
 *
 * A reader reads the sequence, then finds the lowest such key, then takes its
 * snapshot.  A position at or below the sequence's value was drawn before the
 * reader looked, so its writer either still has a lower key or has ended, and
 * then the snapshot shows the outcome.  The lesser of the two is the head.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/lock.h"
#include "pg/watch.h"
#include "pg/xact.h"
#include "store/head.h"
#include "store/position.h"
#include "store/replica.h"
#include "store/restore.h"
#include "store/table_scan.h"
#include "store/writers_lock.h"

/*
 * What was settled once stays settled, until the sequence is altered or
 * dropped.
 */
static struct
{
	uint64 changes; /* of the sequence */
	int64 head;
	TimestampTz found_in; /* the start of the transaction that found it */
	int64 older;		  /* a head that an earlier transaction found */
	int64 blocker;		  /* the key of the writer that last held it back */
	int64 durable;		  /* a head up to which all commits have been flushed */
} known;

static Oid sequence = InvalidOid;
static SyncsubWatch watch = {&sequence, 1};

/* The transaction that holds the head back, and the key of its lowest lock. */
static FullTransactionId held_in = {0};
static int64 held_at;

static void
hold_at(int64 position)
{
	syncsub_lock_until_end(SYNCSUB_LOCK_HEAD, position);
	held_at = position;
	held_in = GetTopFullTransactionId();
}

void
syncsub_head_hold_back(void)
{
	Assert(syncsub_writers_lock_is_ours());
	if (!FullTransactionIdEquals(held_in, GetTopFullTransactionId()))
		hold_at(syncsub_position_before_draw());
}

bool
syncsub_head_may_have_passed(int64 position)
{
	syncsub_head_hold_back();
	return position <= held_at && position <= syncsub_position_last_to_follow();
}

void
syncsub_head_hold_below(int64 position)
{
	syncsub_head_hold_back();

	/*
	 * Rows come in any order, and a lock for each new low could fill the lock
	 * table.
	 */
	if (position <= held_at && held_at > 0)
		hold_at(0);
}

static void
forget_heads(void)
{
	memset(&known, 0, sizeof(known));
	sequence = syncsub_extension()->rels[SYNCSUB_POSITIONS];
	known.changes = syncsub_watch_changes(&watch);
}

static void
refresh_known(void)
{
	if (known.changes != syncsub_watch_changes(&watch))
		forget_heads();
	if (known.found_in != GetCurrentTransactionStartTimestamp())
		known.older = known.head;
	known.found_in = GetCurrentTransactionStartTimestamp();
}

int64
syncsub_head_known(void)
{
	refresh_known();
	return known.head;
}

int64
syncsub_head_known_durable(void)
{
	refresh_known();
	return syncsub_restore_is_running() ? 0 : known.durable;
}

int64
syncsub_head_compute(void)
{
	int64 last;

	syncsub_refuse_on_replica("reading the feed");
	refresh_known();
	last = syncsub_position_last_to_follow();
	if (syncsub_restore_blocks_us())
	{
		forget_heads();
		return 0;
	}

	/* The owner may have set the sequence back. */
	if (last < known.head)
		forget_heads();

	/*
	 * Finding the lowest key copies the whole lock table, so first see whether
	 * the same writer is still open.
	 */
	if (last > known.head &&
		!syncsub_lock_is_taken(SYNCSUB_LOCK_HEAD, known.blocker))
	{
		int64 lowest = (int64) syncsub_lowest_lock_key(SYNCSUB_LOCK_HEAD, last);

		/*
		 * A writer's key is too low if others drew positions while it was
		 * locking.
		 */
		known.head = Max(known.head, lowest);
		known.blocker = lowest;
	}
	return known.head;
}

int64
syncsub_head_compute_durable(void)
{
	int64 head = syncsub_head_compute();

	/*
	 * A writer logs its commit before it unlocks, but need not have flushed it.
	 */
	if (head > known.durable)
		syncsub_flush_wal();
	known.durable = head;
	return head;
}

/*
 * Returns the position before the first event that only the newer snapshot
 * sees.
 */
static int64
lower_to_snapshot(int64 head, Snapshot older, Snapshot newer)
{
	ScanKeyData keys[] = {
		syncsub_key_int(1, BTGreaterStrategyNumber, known.older),
		syncsub_key_int(1, BTLessEqualStrategyNumber, head)};
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   newer);
	syncsub_scan_seek(&scan, keys, lengthof(keys));
	if (syncsub_scan_find_unseen(&scan, older))
		head = syncsub_scan_int(&scan, EVENT_POSITION) - 1;
	syncsub_scan_end(&scan);
	return head;
}

int64
syncsub_head_for_statement(void)
{
	int64 head = syncsub_head_compute_durable();
	Snapshot statement = GetActiveSnapshot();
	Snapshot latest;

	if (head <= known.older)
		return head;

	/*
	 * If no transaction has ended between the snapshots, they see the same
	 * events.
	 */
	latest = RegisterSnapshot(GetLatestSnapshot());
	if (latest->xmax != statement->xmax || latest->xcnt != statement->xcnt)
		head = lower_to_snapshot(head, statement, latest);
	UnregisterSnapshot(latest);
	return head;
}

int64
syncsub_head_before_own_events(void)
{
	return FullTransactionIdIsValid(held_in) &&
				   FullTransactionIdEquals(held_in,
										   GetTopFullTransactionIdIfAny()) ?
			   held_at :
			   PG_INT64_MAX;
}
