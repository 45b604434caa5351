/*-------------------------------------------------------------------------
 *
 * backlog.h
 *	  Fetching stored events that a subscription has yet to get.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_BACKLOG_H
#define SYNCSUB_REPLAY_BACKLOG_H

#include "pg/datum.h"
#include "replay/collector.h"
#include "replay/lookahead.h"

/* A batch, in position order. */
typedef struct SyncsubBacklog
{
	SyncsubBatch batch;
	bool *repeated;	 /* for each event: is this not its first delivery? */
	int64 position;	 /* nothing is left up to here */
	bool complete;	 /* nothing is left up to the head */
	bool unfinished; /* the same transaction must deliver the rest of a write */
} SyncsubBacklog;

/*
 * Fetches the events of the subscription's types that their partitions have not
 * had, as first deliveries.  Those whose stream is held up become misses
 * instead.
 */
extern SyncsubBacklog syncsub_backlog_from_feed(
	SyncsubSubscription *subscription, int64 after, int64 head, SyncsubCut cut,
	const SyncsubPartitions *seen);

/* Does the same with one partition's next events. */
extern SyncsubBacklog syncsub_backlog_from_upcoming(
	SyncsubSubscription *subscription, const SyncsubUpcoming *upcoming,
	SyncsubCut cut);

/*
 * Does the same for a rebuild, and removes the misses that it passes.  An event
 * without a miss is repeated if its partition has seen it.
 */
extern SyncsubBacklog syncsub_backlog_from_history(
	SyncsubSubscription *subscription, int64 after, int64 head, SyncsubCut cut,
	const SyncsubPartitions *seen);

/*
 * The misses that a catch-up has tried already, or that wait behind such a one.
 */
typedef struct SyncsubTried
{
	HTAB *stuck; /* of SyncsubHeldStream; may be NULL */

	/* It has itself made the failed misses between these. */
	int64 skipped_after;
	int64 skipped_before;
} SyncsubTried;

/*
 * Fetches only the events that it has missed and not tried, and removes their
 * misses.
 */
extern SyncsubBacklog syncsub_backlog_from_misses(
	const SyncsubSubscription *subscription, int64 after, int64 head,
	SyncsubCut cut, const SyncsubTried *tried);

/*
 * Removes some misses, whose events have been collected in any order, and makes
 * a batch of them.
 */
extern SyncsubBacklog syncsub_backlog_from_collected(
	const SyncsubCollector *collector, const SyncsubPositionList *misses);

/*
 * Does the same, but keeps the events that had no miss too, as repeated ones.
 * The batch need only be in order within each stream.
 */
extern SyncsubBacklog syncsub_backlog_from_streams(
	const SyncsubCollector *collector, const SyncsubPositionList *misses);

#endif /* SYNCSUB_REPLAY_BACKLOG_H */
