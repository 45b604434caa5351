/*-------------------------------------------------------------------------
 *
 * async.c
 *	  Delivering to an asynchronous subscription.
 *
 * Each batch follows the feed from the checkpoint, and moves the checkpoint in
 * the handler's own transaction.  So each event takes effect once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "replay/async.h"
#include "replay/backlog.h"
#include "store/head.h"

static bool
is_running(const SyncsubRun *run, const SyncsubSubscription *subscription)
{
	return subscription->state == SYNCSUB_RUNNING;
}

SyncsubStep
syncsub_async_step(SyncsubRun *run)
{
	SyncsubCheckpoint checkpoint;
	SyncsubSubscription *subscription;
	SyncsubBacklog backlog;
	int64 head;

	if (syncsub_run_lock(run, is_running, &checkpoint) == NULL)
		return SYNCSUB_STEP_BUSY;
	head = syncsub_head_compute();
	subscription = syncsub_run_recheck(run, is_running);
	if (subscription == NULL)
		return SYNCSUB_STEP_BUSY;

	backlog = syncsub_backlog_from_feed(subscription, checkpoint.position, head,
										syncsub_batch_cut(&run->batcher));
	syncsub_batch_deliver(&run->batcher, subscription, &backlog, SYNCSUB_ASYNC);
	syncsub_checkpoint_save(run->subscription, backlog.position, NULL);
	return backlog.complete ? SYNCSUB_STEP_AT_HEAD : SYNCSUB_STEP_MORE;
}
