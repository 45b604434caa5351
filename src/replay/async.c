/*-------------------------------------------------------------------------
 *
 * async.c
 *	  Delivering to an asynchronous subscription.
 *
 * Each batch follows the feed from a checkpoint, and moves that checkpoint in
 * the handler's own transaction.  So each event takes effect once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pool/seat.h"
#include "replay/async.h"
#include "store/head.h"

static bool
is_running(const SyncsubRun *run, const SyncsubSubscription *subscription)
{
	return subscription->state == SYNCSUB_RUNNING;
}

SyncsubSubscription *
syncsub_async_lock(SyncsubRun *run, int partition,
				   SyncsubPartitions *partitions, int64 *head)
{
	SyncsubCheckpoint checkpoint;

	if (partition == SYNCSUB_WHOLE ?
			!syncsub_checkpoint_lock(run->subscription, false, &checkpoint) :
			!syncsub_partition_try_lock(run->subscription, partition))
		return NULL;
	if (partition != SYNCSUB_WHOLE)
		checkpoint = syncsub_checkpoint_latest(run->subscription);
	syncsub_partitions_read(partitions, run->subscription, checkpoint.position);
	run->checkpoint = checkpoint.position;
	*head = syncsub_head_compute();
	return syncsub_run_recheck(run, is_running);
}

SyncsubStep
syncsub_async_partition_step(SyncsubRun *run, SyncsubLookahead *lookahead,
							 int partition)
{
	SyncsubPartitions partitions;
	int64 head;
	SyncsubSubscription *subscription = syncsub_async_lock(run, partition,
														   &partitions, &head);

	SyncsubBacklog backlog;

	if (subscription == NULL ||
		partitions.count != subscription->options.partitions)
		return SYNCSUB_STEP_BUSY;
	(void) syncsub_lookahead_update(lookahead, subscription, &partitions, head);
	backlog = syncsub_backlog_from_upcoming(subscription,
											&lookahead->partitions[partition],
											syncsub_batch_cut(&run->batcher));
	syncsub_batch_deliver(&run->batcher, subscription, &backlog, SYNCSUB_ASYNC);
	syncsub_partition_save(run->subscription, partition, backlog.position);
	return backlog.position >= head ? SYNCSUB_STEP_AT_HEAD : SYNCSUB_STEP_MORE;
}

SyncsubBacklog
syncsub_async_feed_all(SyncsubRun *run, SyncsubSubscription *subscription,
					   int64 after, int64 head)
{
	SyncsubPartitions partitions;
	SyncsubBacklog backlog;

	syncsub_partitions_read(&partitions, run->subscription, after);
	if (partitions.count > 0)
	{
		syncsub_partitions_lock(run->subscription);
		syncsub_partitions_read(&partitions, run->subscription, after);
	}
	backlog = syncsub_backlog_from_feed(subscription, after, head,
										syncsub_batch_cut(&run->batcher),
										&partitions);
	syncsub_batch_deliver(&run->batcher, subscription, &backlog, SYNCSUB_ASYNC);
	return backlog;
}

/* Returns false if some partition is still ahead of the others. */
static bool
try_to_repartition(SyncsubRun *run, int count)
{
	SyncsubPartitions old;

	syncsub_partitions_lock(run->subscription);
	syncsub_partitions_read(&old, run->subscription, run->checkpoint);
	if (syncsub_partitions_furthest(&old) > run->checkpoint)
		return false;
	syncsub_partitions_replace(run->subscription, count);
	syncsub_checkpoint_save(run->subscription, run->checkpoint, NULL);
	return true;
}

SyncsubStep
syncsub_async_step(SyncsubRun *run)
{
	SyncsubPartitions partitions;
	int64 head;
	SyncsubSubscription *subscription = syncsub_async_lock(run, SYNCSUB_WHOLE,
														   &partitions, &head);
	SyncsubBacklog backlog;

	if (subscription == NULL)
		return SYNCSUB_STEP_BUSY;
	if (partitions.count != subscription->options.partitions &&
		run->batcher.count == 0 &&
		try_to_repartition(run, subscription->options.partitions))
		return SYNCSUB_STEP_FINISHED;
	backlog = syncsub_async_feed_all(run, subscription, run->checkpoint, head);
	syncsub_checkpoint_save(run->subscription, backlog.position, NULL);
	return backlog.complete ? SYNCSUB_STEP_AT_HEAD : SYNCSUB_STEP_MORE;
}

void
syncsub_async_advance(SyncsubRun *run, const SyncsubLookahead *lookahead)
{
	SyncsubCheckpoint checkpoint;
	const SyncsubSubscription *subscription = syncsub_run_lock(run, is_running,
															   &checkpoint);

	if (subscription && subscription->changed_by == lookahead->version)
		syncsub_checkpoint_save(
			run->subscription,
			Max(checkpoint.position, syncsub_lookahead_done_up_to(lookahead)),
			NULL);
}

void
syncsub_async_touch(int64 subscription, int partition)
{
	if (partition == SYNCSUB_WHOLE)
		syncsub_checkpoint_touch(subscription);
	else
		syncsub_partition_save(subscription, partition, 0);
}
