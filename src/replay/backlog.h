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

/* Fetches all events of the subscription's types after a position. */
extern SyncsubBacklog syncsub_backlog_from_feed(
	const SyncsubSubscription *subscription, int64 after, int64 head,
	int limit);

/* Fetches only those that it has missed, and removes their misses. */
extern SyncsubBacklog syncsub_backlog_from_misses(
	const SyncsubSubscription *subscription, int64 after, int64 head,
	int limit);

#endif /* SYNCSUB_REPLAY_BACKLOG_H */
