/*-------------------------------------------------------------------------
 *
 * rebuild.c
 *	  Rebuilding a projection from all history.
 *
 * A rebuild commits the state "rebuilding" and waits for the open writers, so that no
 * live delivery follows the reset.  It then follows the feed from the start.  Writers
 * meanwhile record misses, which the rebuild deletes as it passes them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "delivery/callback.h"
#include "replay/backlog.h"
#include "replay/rebuild.h"
#include "subscription/catalog.h"
#include "subscription/misses.h"

void
syncsub_rebuild_begin(const SyncsubRun *run, Form_pg_proc reset)
{
	if (reset)
		syncsub_checkpoint_rewind(run->subscription,
								  get_namespace_name(reset->pronamespace),
								  NameStr(reset->proname));
	syncsub_catalog_set_state(run->subscription, SYNCSUB_REBUILDING);
}

/* The worker rebuilds those that were subscribed with "replay", and no others. */
static bool
is_ours_to_rebuild(const SyncsubRun *run,
				   const SyncsubSubscription *subscription)
{
	return subscription->state == SYNCSUB_REBUILDING &&
		   subscription->replays == (run->number == SYNCSUB_WORKERS_RUN);
}

SyncsubStep
syncsub_rebuild_step(SyncsubRun *run, SyncsubHandover *handover)
{
	SyncsubCheckpoint checkpoint;
	SyncsubSubscription *subscription = syncsub_run_lock(
		run, is_ours_to_rebuild, &checkpoint);
	SyncsubBacklog backlog;
	bool last;
	int64 head;

	if (subscription == NULL)
		return SYNCSUB_STEP_BUSY;
	if (checkpoint.reset_name)
	{
		syncsub_call_reset(checkpoint.reset_schema, checkpoint.reset_name);
		syncsub_checkpoint_rewind(run->subscription, NULL, NULL);
		return SYNCSUB_STEP_MORE;
	}

	head = syncsub_handover_begin_step(handover, subscription, false);
	subscription = syncsub_run_recheck(run, is_ours_to_rebuild);
	if (subscription == NULL)
		return SYNCSUB_STEP_BUSY;
	syncsub_run_measure(run, checkpoint.position, head);

	backlog = syncsub_backlog_from_feed(
		subscription, checkpoint.position, head,
		syncsub_batch_size(&run->batcher, subscription));
	syncsub_misses_drop_range(run->subscription, checkpoint.position,
							  backlog.position);
	last = syncsub_handover_try_finish(handover, subscription,
									   backlog.complete);
	syncsub_batch_deliver(&run->batcher, subscription, backlog.batch,
						  SYNCSUB_REBUILD);

	syncsub_run_measure(run, backlog.position, head);
	syncsub_checkpoint_save(run->subscription, backlog.position,
							last ? NULL : &run->progress);
	return syncsub_handover_end_step(handover);
}
