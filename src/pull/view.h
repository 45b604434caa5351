/*-------------------------------------------------------------------------
 *
 * view.h
 *	  What this process knows of a pull subscription's next events.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PULL_VIEW_H
#define SYNCSUB_PULL_VIEW_H

#include "replay/lookahead.h"

/* One look at a pull subscription. */
typedef struct SyncsubView
{
	SyncsubSubscription *subscription;
	int64 checkpoint; /* every partition has got this far */
	int64 seen_up_to; /* the events up to here are being replayed */
	SyncsubPartitions partitions;
	const SyncsubLookahead *lookahead;

	/* Has the log been read far enough for each partition? */
	bool reaches_head;
} SyncsubView;

/*
 * Returns false if the subscription has been cancelled.  The cache must be
 * pinned.
 */
extern bool syncsub_view_take(SyncsubView *view, int64 subscription);

/* Moves the subscription's checkpoint over all that needs no delivery. */
extern void syncsub_view_advance(const SyncsubView *view);

/*
 * Does both after a partition's checkpoint has moved, but only now and then
 * while that has a backlog.
 */
extern void syncsub_view_note_progress(int64 subscription, int partition,
									   int64 position);

/*
 * Returns a position up to which a pull subscription has nothing left but
 * misses.
 */
extern int64 syncsub_pull_done_up_to(int64 subscription);

#endif /* SYNCSUB_PULL_VIEW_H */
