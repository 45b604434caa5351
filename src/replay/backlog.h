/*-------------------------------------------------------------------------
 *
 * backlog.h
 *	  Fetching stored events that a subscription has yet to get.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_BACKLOG_H
#define SYNCSUB_REPLAY_BACKLOG_H

#include "subscription/cache.h"

/* A batch of bounded count, size and reading time, in position order. */
typedef struct SyncsubBacklog
{
	SyncsubBatch batch;
	int64 position; /* nothing is left up to here */
	bool complete;	/* nothing is left up to the head */
} SyncsubBacklog;

/* All events of the subscription's types, after a position. */
extern SyncsubBacklog syncsub_backlog_from_feed(
	const SyncsubSubscription *subscription, int64 after, int64 head,
	int limit);

/* Only those that it has missed.  Their misses are removed. */
extern SyncsubBacklog syncsub_backlog_from_misses(
	const SyncsubSubscription *subscription, int64 after, int64 head,
	int limit);

/*
 * Raises if the handler has seen an event that comes after a missed one in its
 * stream.  It has seen none beyond the given position.
 */
extern void syncsub_backlog_check_order(SyncsubSubscription *subscription,
										int64 seen_up_to);

#endif /* SYNCSUB_REPLAY_BACKLOG_H */
