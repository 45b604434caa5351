/*-------------------------------------------------------------------------
 *
 * backlog.h
 *	  Fetching stored events that a subscription has yet to get.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_BACKLOG_H
#define SYNCSUB_REPLAY_BACKLOG_H

#include "subscription/subscription.h"

/* Where a batch is to end, besides the bounds on its bytes and reading time. */
typedef struct SyncsubCut
{
	int size;		   /* after so many events, at the end of that write */
	bool inside_write; /* or after just so many */
	int64 before;	   /* in any case before this position, unless that is 0 */
} SyncsubCut;

/* A batch, in position order. */
typedef struct SyncsubBacklog
{
	SyncsubBatch batch;
	bool *repeated; /* for each event: is this not its first delivery? */
	int64 position; /* nothing is left up to here */
	bool complete;	/* nothing is left up to the head */
} SyncsubBacklog;

/* Fetches the events of the subscription's types, as first deliveries. */
extern SyncsubBacklog syncsub_backlog_from_feed(
	const SyncsubSubscription *subscription, int64 after, int64 head,
	SyncsubCut cut);

/*
 * Does the same for a rebuild, and removes the misses that it passes.  An event
 * up to "seen_up_to" is repeated, unless its miss shows that the handler never
 * had it.
 */
extern SyncsubBacklog syncsub_backlog_from_history(
	const SyncsubSubscription *subscription, int64 after, int64 head,
	SyncsubCut cut, int64 seen_up_to);

/* Fetches only the events that it has missed, and removes their misses. */
extern SyncsubBacklog syncsub_backlog_from_misses(
	const SyncsubSubscription *subscription, int64 after, int64 head,
	SyncsubCut cut);

#endif /* SYNCSUB_REPLAY_BACKLOG_H */
