/*-------------------------------------------------------------------------
 *
 * dcb.c
 *	  Reading a consistency boundary, and checking that it has not moved.
 *
 * A writer takes the DCB locks of its events before it draws positions, and
 * releases them once the rows and their keys are in.  So a dirty scan under a
 * query's DCB locks finds every match that has a position.
 *
 * A conditional write looks for matches and inserts under the same locks, so
 * none can come between.  If a match is uncommitted, the write unlocks, waits
 * for that transaction, and starts again.
 *
 * The condition ignores all up to the last position that the client read, so a
 * read must not miss a lower one that commits later.  It notes the last
 * position while it has the locks, and returns the matches up to there, waiting
 * for any that are uncommitted.  Every match that it did not return has a
 * higher position than all that it did.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/lock.h"
#include "store/dcb.h"
#include "store/dcb_lock.h"
#include "store/dcb_search.h"
#include "store/head.h"
#include "store/position.h"
#include "store/reader.h"
#include "store/untagged.h"

/*
 * Checking this many old candidates costs about as much as computing the head.
 */
#define FEW_CANDIDATES 8

typedef struct Search
{
	SyncsubDcbSearch candidates;
	SyncsubEvent event; /* the latest match */
	MemoryContext scratch;
} Search;

static void
begin_search(Search *search, const SyncsubQuery *query, int64 after)
{
	syncsub_dcb_search_begin(&search->candidates, query, after);
	search->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub candidate", ALLOCSET_DEFAULT_SIZES);
}

static void
end_search(Search *search)
{
	syncsub_dcb_search_end(&search->candidates);
	MemoryContextDelete(search->scratch);
}

/* Is the scan's row, which is at the candidate's position, a match? */
static bool
is_match(Search *search, SyncsubScan *scan)
{
	MemoryContext caller;
	bool matches;

	MemoryContextReset(search->scratch);
	caller = MemoryContextSwitchTo(search->scratch);
	syncsub_reader_get_event(scan, &search->event);
	matches = syncsub_dcb_search_accepts(&search->candidates, &search->event);
	MemoryContextSwitchTo(caller);
	return matches;
}

/* Finds a version of the candidate that matches; a redaction can leave two. */
static bool
find_match(Search *search, SyncsubScan *scan)
{
	bool found = syncsub_scan_find(scan, search->candidates.position);

	while (found && !is_match(search, scan))
		found = syncsub_scan_next(scan, ForwardScanDirection);
	return found;
}

static void
refuse_unseen(int64 position)
{
	syncsub_refuse_snapshot(psprintf(
		"The matching event at position %lld has been stored since this transaction's snapshot.",
		(long long) position));
}

/*
 * Tells whether a candidate that the read's snapshot lacks commits as a match.
 */
static bool
wait_for_match(Search *search, SyncsubScan *dirty)
{
	Snapshot latest;
	SyncsubScan scan;
	bool found = false;

	/*
	 * A dirty scan can miss a row just as its redaction commits, so scan twice.
	 */
	for (int look = 0; look < 2 && !found; look++)
		found = find_match(search, dirty);
	if (!found)
		return false;
	while (found && TransactionIdIsValid(syncsub_scan_open_writer(dirty)))
	{
		TransactionId writer = syncsub_scan_open_writer(dirty);

		/*
		 * Seeking a position that does not exist unpins the pages before we
		 * wait.
		 */
		syncsub_scan_find(dirty, 0);
		syncsub_wait_for_transaction(writer);
		found = find_match(search, dirty);
	}

	latest = RegisterSnapshot(GetLatestSnapshot());
	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   latest);
	found = find_match(search, &scan);
	syncsub_scan_end(&scan);
	UnregisterSnapshot(latest);
	if (found && IsolationUsesXactSnapshot())
		refuse_unseen(search->candidates.position);
	return found;
}

int64
syncsub_dcb_read_matches(const SyncsubQuery *query, int64 after, int64 limit,
						 SyncsubEventSink sink, void *arg)
{
	SyncsubDcbLocks locks = {.reading = syncsub_dcb_locks_of_query(query)};
	Snapshot snapshot;
	SyncsubScan events;
	SyncsubScan dirty;
	Search search;
	int64 last;

	syncsub_untagged_check(query);
	syncsub_dcb_lock(locks);
	last = syncsub_position_last();
	syncsub_dcb_unlock(locks);

	snapshot = RegisterSnapshot(GetTransactionSnapshot());
	begin_search(&search, query, after);
	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   snapshot);
	syncsub_scan_begin(&dirty, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   NULL);
	while (limit > 0 && syncsub_dcb_search_next(&search.candidates) <= last)
	{
		if (syncsub_scan_find(&events, search.candidates.position) ?
				is_match(&search, &events) :
				wait_for_match(&search, &dirty))
		{
			sink(&search.event, arg);
			limit--;
		}
	}
	syncsub_scan_end(&dirty);
	syncsub_scan_end(&events);
	end_search(&search);
	UnregisterSnapshot(snapshot);
	return last;
}

static SyncsubMatch
describe_match(SyncsubScan *scan, int64 position)
{
	SyncsubMatch match = {position, syncsub_scan_open_writer(scan)};
	match.own = syncsub_scan_is_ours(scan);
	if (!TransactionIdIsValid(match.open_writer) &&
		IsolationUsesXactSnapshot() && !syncsub_scan_in_snapshot(scan))
		refuse_unseen(position);
	return match;
}

static bool
is_listed(List *positions, int64 position)
{
	ListCell *cell;

	foreach(cell, positions)
	{
		if (*(int64 *) lfirst(cell) == position)
			return true;
	}
	return false;
}

/* Returns a position at or below which there is no late match. */
static int64
start_of_late_matches(const SyncsubQuery *query, int64 after, List *late)
{
	int64 start = syncsub_head_known();
	ListCell *cell;

	if (start < after)
	{
		SyncsubDcbSearch candidates;
		int count = 0;

		syncsub_dcb_search_begin(&candidates, query, start);
		while (count <= FEW_CANDIDATES &&
			   syncsub_dcb_search_next(&candidates) <= after)
			count++;
		syncsub_dcb_search_end(&candidates);
		if (count > FEW_CANDIDATES)
			start = syncsub_head_compute();
	}
	foreach(cell, late)
		start = Min(start, *(int64 *) lfirst(cell) - 1);
	return Min(start, after);
}

SyncsubMatch
syncsub_dcb_find_conflict(const SyncsubQuery *query, int64 after, List **late)
{
	SyncsubMatch conflict = {0};
	SyncsubScan events;
	Search search;
	int64 position;

	Assert(syncsub_dcb_holds_read_locks(query));
	begin_search(&search, query,
				 late ? start_of_late_matches(query, after, *late) : after);
	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, RowExclusiveLock,
					   NULL);
	while ((position = syncsub_dcb_search_next(&search.candidates)) !=
		   SYNCSUB_NO_POSITION)
	{
		if (!find_match(&search, &events))
			continue;
		if (late && position <= after && !is_listed(*late, position))
		{
			TransactionId inserter = syncsub_scan_open_inserter(&events);

			/* One match is enough for each (sub)transaction. */
			if (!TransactionIdIsValid(inserter) ||
				inserter == conflict.open_writer)
				continue;
			*late = lappend(
				*late, memcpy(palloc(sizeof(int64)), &position, sizeof(int64)));
		}

		/*
		 * All late matches are noted before any wait, during which they may
		 * commit.
		 */
		conflict = describe_match(&events, position);
		if (position > after || !TransactionIdIsValid(conflict.open_writer))
			break;
	}
	syncsub_scan_end(&events);
	end_search(&search);
	return conflict;
}
