/*-------------------------------------------------------------------------
 *
 * rebuild.c
 *	  Rebuilding a projection from all history.
 *
 * A rebuild commits the state "rebuilding" and waits for the open writers, so
 * that no live delivery follows the reset.  It then follows the feed from the
 * start.  Writers meanwhile record misses, which the rebuild deletes as it
 * passes them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "delivery/callback.h"
#include "replay/backlog.h"
#include "replay/rebuild.h"
#include "store/position.h"
#include "subscription/catalog.h"

void
syncsub_rebuild_begin(const SyncsubRun *run, SyncsubState state,
					  Form_pg_proc reset)
{
	SyncsubCheckpoint checkpoint = syncsub_checkpoint_latest(run->subscription);
	int64 seen_up_to = checkpoint.position;

	/*
	 * A rebuild that was cut short may not have got as far as the handler once
	 * did.
	 */
	if (state == SYNCSUB_REBUILDING)
		seen_up_to = Max(seen_up_to, checkpoint.seen_up_to);
	if (reset)
		syncsub_checkpoint_rewind(run->subscription, seen_up_to,
								  get_namespace_name(reset->pronamespace),
								  NameStr(reset->proname));
	syncsub_catalog_note_rebuild(run->subscription, SYNCSUB_REBUILDING);
}

/*
 * The worker rebuilds those that were subscribed with "replay", and no others.
 */
static bool
is_ours_to_rebuild(const SyncsubRun *run,
				   const SyncsubSubscription *subscription)
{
	return subscription->state == SYNCSUB_REBUILDING &&
		   subscription->rebuilt_by_worker ==
			   (run->number == SYNCSUB_WORKERS_RUN);
}

SyncsubStep
syncsub_rebuild_step(SyncsubRun *run, SyncsubHandover *handover)
{
	SyncsubCheckpoint checkpoint;
	SyncsubSubscription *subscription = syncsub_run_lock(
		run, is_ours_to_rebuild, &checkpoint);
	SyncsubPartitions seen;
	SyncsubBacklog backlog;
	bool ends_empty;
	bool last;
	int64 head;
	int64 total;

	if (subscription == NULL)
		return SYNCSUB_STEP_BUSY;
	if (checkpoint.reset_name)
	{
		SyncsubSavedRole caller = {0};

		syncsub_call_reset(syncsub_enter_named_reset(&checkpoint, &caller));
		syncsub_role_restore(&caller);
		syncsub_checkpoint_note_reset(run->subscription);
		return SYNCSUB_STEP_MORE;
	}

	head = syncsub_handover_begin_step(handover, subscription, false);
	subscription = syncsub_run_recheck(run, is_ours_to_rebuild);
	if (subscription == NULL)
		return SYNCSUB_STEP_BUSY;
	total = syncsub_positions_used(head);
	syncsub_run_measure(run, syncsub_positions_used(checkpoint.position),
						total);

	/*
	 * For a synchronous subscription, only a miss shows that an event is new to
	 * it.
	 */
	syncsub_partitions_read(&seen, run->subscription,
							subscription->async ? checkpoint.seen_up_to :
												  PG_INT64_MAX);

	/*
	 * The head can lie between two writes that a deferred constraint needs
	 * together, and the last batch cannot be extended.  So unless writers are
	 * locked out, that batch is an empty one, after the head has been reached.
	 */
	ends_empty = subscription->async && !handover->in_one_transaction;
	if (ends_empty && handover->near_end && run->batcher.count == 0 &&
		checkpoint.position >= syncsub_partitions_furthest(&seen))
		head = checkpoint.position;
	backlog = syncsub_backlog_from_history(
		subscription, checkpoint.position, head,
		syncsub_batch_cut(&run->batcher), &seen);
	if (ends_empty)
		handover->ready = run->batcher.count + backlog.batch.count == 0;
	last = syncsub_handover_try_finish(handover, subscription, backlog.complete,
									   true);
	syncsub_batch_deliver(&run->batcher, subscription, &backlog,
						  SYNCSUB_REBUILD);

	syncsub_run_measure(run, syncsub_positions_used(backlog.position), total);
	syncsub_checkpoint_save(run->subscription, backlog.position,
							last ? NULL : &run->progress);
	return syncsub_handover_end_step(handover);
}
