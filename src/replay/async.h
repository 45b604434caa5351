/*-------------------------------------------------------------------------
 *
 * async.h
 *	  Delivering to an asynchronous subscription.
 *
 * Each step is taken in the current transaction.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_ASYNC_H
#define SYNCSUB_REPLAY_ASYNC_H

#include "replay/lookahead.h"
#include "replay/run.h"

/*
 * Locks one partition of a running subscription, or with SYNCSUB_WHOLE all of
 * it, and reads the checkpoints.  Returns NULL if a worker must leave it alone
 * for now.
 */
extern SyncsubSubscription *syncsub_async_lock(SyncsubRun *run, int partition,
											   SyncsubPartitions *partitions,
											   int64 *head);

/* Delivers one partition's next batch. */
extern SyncsubStep syncsub_async_partition_step(SyncsubRun *run,
												SyncsubLookahead *lookahead,
												int partition);

/*
 * Delivers the next batch of a subscription without partitions, or gets on with
 * changing their number.
 */
extern SyncsubStep syncsub_async_step(SyncsubRun *run);

/*
 * Delivers the next batch after the locked checkpoint, whatever its partitions,
 * and returns where that ended.
 */
extern SyncsubBacklog syncsub_async_feed_all(SyncsubRun *run,
											 SyncsubSubscription *subscription,
											 int64 after, int64 head);

/*
 * Moves the checkpoint over what needs no delivery, unless it is busy.  That
 * clears any failure.
 */
extern void syncsub_async_advance(SyncsubRun *run,
								  const SyncsubLookahead *lookahead);

/*
 * Writes a locked checkpoint as it is, after a change of misses.  An erasure
 * under an older snapshot then fails, and overlooks none.
 */
extern void syncsub_async_touch(int64 subscription, int partition);

#endif /* SYNCSUB_REPLAY_ASYNC_H */
