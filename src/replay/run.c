/*-------------------------------------------------------------------------
 *
 * run.c
 *	  One session's or worker's claim to feed a subscription, across
 *	  transactions.
 *
 * The events of one transaction may satisfy a deferred constraint only
 * together, and may be spread over several writes, with other transactions'
 * events between them.  So the constraints are checked before a batch commits.
 * While one fails, the same transaction goes on to deliver more.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/memutils.h"

#include "delivery/deliver.h"
#include "pg/extension.h"
#include "pg/timeout.h"
#include "pg/xact.h"
#include "replay/run.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"

/* A run that can go on without an event delivers this many more at most. */
#define MAX_EXTENSION 10000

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

/*
 * Deferred triggers get the handler's rights and settings, and not the
 * caller's.
 */
static void
fire_deferred_triggers(void *handler)
{
	ConstraintsSetStmt all_immediate = {.type = T_ConstraintsSetStmt};
	SyncsubSavedRole caller = {0};

	syncsub_handler_enter(handler, &caller);
	syncsub_timeout_start();
	AfterTriggerSetState(&all_immediate);
	syncsub_timeout_stop();
	syncsub_role_restore(&caller);
}

/*
 * Tells whether delivering more could still satisfy a constraint that has
 * failed.
 */
static bool
may_extend(const SyncsubRun *run, SyncsubStep step, bool delivered)
{
	const SyncsubBatcher *batcher = &run->batcher;

	if (run->never_extends)
		return false;
	if ((run->number == SYNCSUB_WORKERS_RUN || run->sets_aside) &&
		batcher->count - batcher->violated_after >= MAX_EXTENSION)
		return false;
	if (step == SYNCSUB_STEP_MORE)
		return delivered || batcher->stop_before == 0;
	return step == SYNCSUB_STEP_AT_HEAD && delivered;
}

SyncsubStep
syncsub_run_transaction(SyncsubRun *run, SyncsubStep (*take_step)(void *),
						void *arg)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub batch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SyncsubBatcher *batcher = &run->batcher;
	SyncsubStep step;

	run->handler = NULL;
	syncsub_batch_begin_transaction(batcher);
	for (;;)
	{
		int64 count_before = batcher->count;
		ErrorData *violation;

		MemoryContextReset(context);
		step = take_step(arg);
		if (step == SYNCSUB_STEP_BUSY && batcher->unfinished)
			ereport(
				ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg(
					"the subscription was changed in the middle of a write"));
		if (step == SYNCSUB_STEP_KEEP_LOCK ||
			(step == SYNCSUB_STEP_MORE && batcher->unfinished))
			continue;
		if (batcher->count == 0 ||
			syncsub_handler_problem(run->handler) != NULL)
			break;
		violation = syncsub_try(fire_deferred_triggers, run->handler);
		if (violation == NULL)
			break;
		syncsub_timeout_stop();

		if (batcher->violated_after == 0)
			batcher->violated_after = batcher->count;
		if (syncsub_asks_for_retry(violation) ||
			!may_extend(run, step, batcher->count > count_before))
			ReThrowError(violation);

		/* The events that are needed may lie beyond an open writer's. */
		if (step == SYNCSUB_STEP_AT_HEAD)
			syncsub_writers_have_ended(syncsub_open_writers(), true);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return step;
}
