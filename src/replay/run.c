/*-------------------------------------------------------------------------
 *
 * run.c
 *	  One session's or worker's claim to feed a subscription, across transactions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pg/extension.h"
#include "replay/run.h"
#include "subscription/cache.h"

void
syncsub_run_refuse_cancelled(const SyncsubRun *run)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" has been cancelled", run->id));
}

static void
refuse_taken_over(const SyncsubRun *run)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"another rebuild or catch-up of subscription \"%s\" has taken over",
			run->id));
}

SyncsubSubscription *
syncsub_run_recheck(SyncsubRun *run, SyncsubMayFeed may_feed)
{
	SyncsubSubscription *subscription = syncsub_cache_find(run->subscription);

	Assert(syncsub_cache_is_pinned());
	if (subscription && may_feed(run, subscription))
	{
		run->handler = &subscription->handler;
		return subscription;
	}
	if (run->number == SYNCSUB_WORKERS_RUN)
		return NULL;
	if (subscription == NULL)
		syncsub_run_refuse_cancelled(run);
	refuse_taken_over(run);
	pg_unreachable();
}

SyncsubSubscription *
syncsub_run_lock(SyncsubRun *run, SyncsubMayFeed may_feed,
				 SyncsubCheckpoint *checkpoint)
{
	bool in_worker = run->number == SYNCSUB_WORKERS_RUN;
	SyncsubSubscription *subscription;

	run->handler = NULL;
	run->batcher.attempted = 0;
	syncsub_lock_extension();
	if (!syncsub_checkpoint_lock(run->subscription, !in_worker, checkpoint) &&
		in_worker)
		return NULL;
	subscription = syncsub_run_recheck(run, may_feed);
	if (!in_worker && checkpoint->run != run->number)
		refuse_taken_over(run);
	return subscription;
}

void
syncsub_run_measure(SyncsubRun *run, int64 done, int64 total)
{
	TimestampTz now = GetCurrentTimestamp();

	if (run->started_at == 0)
	{
		run->started_at = now;
		run->done_at_start = done;
	}
	run->progress.done = done;
	run->progress.total = Max(total, done);
	run->progress.rate = (int64) ((double) (done - run->done_at_start) *
								  USECS_PER_SEC /
								  (double) Max(now - run->started_at, 1));
}
