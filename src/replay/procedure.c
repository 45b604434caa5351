/*-------------------------------------------------------------------------
 *
 * procedure.c
 *	  Running a catch-up or a rebuild to its end, in the caller's session.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "delivery/callback.h"
#include "pg/lock.h"
#include "pg/xact.h"
#include "pool/make_way.h"
#include "replay/catch_up.h"
#include "replay/procedure.h"
#include "replay/rebuild.h"
#include "replay/stream_rebuild.h"
#include "store/replica.h"
#include "store/restore.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/misses.h"
#include "subscription/model.h"

#define NOTICE_INTERVAL_MS 1000

typedef enum Task
{
	CATCH_UP,
	REBUILD,
	REBUILD_STREAMS
} Task;

typedef struct Procedure
{
	const char *name;
	Task task;			/* a catch-up may turn out to continue a rebuild */
	Form_pg_proc reset; /* NULL unless the caller has named one */
	SyncsubRun run;
	SyncsubHandover handover;
	SyncsubCatchUp catch_up;
	SyncsubStreamRebuild streams;
	SyncsubStep step;	 /* the latest */
	bool streams_follow; /* is a rebuild to be continued after this catch-up? */
} Procedure;

static void
report(const Procedure *procedure)
{
	const SyncsubProgress *progress = &procedure->run.progress;

	ereport(NOTICE,
			errmsg("subscription \"%s\": %lld of %lld %s done, %lld a second",
				   procedure->run.id, (long long) progress->done,
				   (long long) progress->total,
				   procedure->task == CATCH_UP ? "missed events" : "positions",
				   (long long) progress->rate));
}

/*
 * An interrupted rebuild goes on, but stream by stream only while the
 * subscription is running.
 */
static void
choose_catch_up(Procedure *procedure, SyncsubState state)
{
	bool has_streams =
		syncsub_checkpoint_latest(procedure->run.subscription).last_stream !=
		NULL;

	if (state == SYNCSUB_REBUILDING)
	{
		procedure->task = REBUILD;
		syncsub_rebuild_begin(&procedure->run, state, NULL);
	}
	else if (has_streams && state == SYNCSUB_RUNNING)
		procedure->task = REBUILD_STREAMS;
	else
	{
		procedure->streams_follow = has_streams;
		syncsub_catch_up_begin(&procedure->catch_up, &procedure->run);
	}
}

static void
start(void *arg)
{
	Procedure *procedure = arg;
	SyncsubRun *run = &procedure->run;
	const SyncsubSubscription *subscription;
	SyncsubState state;
	int64 locked;

	run->subscription = syncsub_catalog_number(run->id);
	syncsub_make_way_for_session(run->subscription);
	run->number = syncsub_checkpoint_take_over(run->subscription);
	subscription = syncsub_cache_find(run->subscription);
	if (subscription == NULL || subscription->pull)
		syncsub_run_refuse_cancelled(run);

	/*
	 * A replica does not know which positions are settled, as a checkpoint must
	 * be.
	 */
	if (subscription->async)
		syncsub_refuse_on_replica(procedure->name);
	procedure->handover.model_version =
		syncsub_model_lock(pstrdup(subscription->model), true).changed_by;
	state = syncsub_catalog_lock(run->id, &locked);
	if (locked != run->subscription)
		syncsub_run_refuse_cancelled(run);
	if (procedure->handover.in_one_transaction)
		syncsub_writers_lock_exclusive();

	if (procedure->task == REBUILD)
		syncsub_rebuild_begin(run, state, procedure->reset);
	else if (procedure->task == REBUILD_STREAMS)
		syncsub_stream_rebuild_begin(run, procedure->reset);
	else
		choose_catch_up(procedure, state);
}

static SyncsubStep
take_step(void *arg)
{
	Procedure *procedure = arg;

	if (procedure->task == REBUILD_STREAMS)
		return syncsub_stream_rebuild_step(&procedure->streams,
										   &procedure->run);
	if (procedure->task == REBUILD)
		return syncsub_rebuild_step(&procedure->run, &procedure->handover);
	return syncsub_catch_up_step(&procedure->catch_up, &procedure->run,
								 &procedure->handover);
}

/*
 * In the caller's own transaction, deferred constraints are left to its commit.
 */
static SyncsubStep
fill_transaction(void *arg)
{
	Procedure *procedure = arg;

	if (procedure->handover.in_one_transaction)
		return take_step(procedure);
	return syncsub_run_transaction(&procedure->run, take_step, procedure);
}

static void
take_steps(void *arg)
{
	Procedure *procedure = arg;

	procedure->step = procedure->run.sets_aside ?
						  syncsub_catch_up_try(&procedure->catch_up,
											   &procedure->run,
											   fill_transaction, procedure) :
						  fill_transaction(procedure);
}

static void
run_steps(Procedure *procedure)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub step", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool commits = !procedure->handover.in_one_transaction;
	TimestampTz reported_at = GetCurrentTimestamp();

	procedure->step = SYNCSUB_STEP_AT_HEAD;
	while (procedure->step != SYNCSUB_STEP_FINISHED)
	{
		if (commits && procedure->step == SYNCSUB_STEP_AT_HEAD)
			syncsub_writers_have_ended(syncsub_open_writers(), true);
		syncsub_cache_with_pin(take_steps, procedure);
		if (commits)
			syncsub_commit(XACT_READ_COMMITTED);
		if (procedure->step == SYNCSUB_STEP_FINISHED ||
			TimestampDifferenceExceeds(reported_at, GetCurrentTimestamp(),
									   NOTICE_INTERVAL_MS))
		{
			report(procedure);
			reported_at = GetCurrentTimestamp();
		}
		MemoryContextReset(context);
	}

	/*
	 * This passes all the misses that have been deleted, so writers are let in
	 * first.
	 */
	if (procedure->task == CATCH_UP)
		syncsub_misses_purge_forgotten(procedure->run.subscription);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * A session-level lock shows syncsub_status that the run is alive.  Unless it
 * is one stream by stream, that also keeps workers off across commits.
 */
static void
run_steps_with_commits(Procedure *procedure)
{
	LOCKTAG tag = syncsub_lock_tag(procedure->task == REBUILD_STREAMS ?
									   SYNCSUB_LOCK_STREAM_REBUILD :
									   SYNCSUB_LOCK_REPLAY,
								   procedure->run.subscription);

	(void) LockAcquire(&tag, ShareLock, true, false);
	PG_TRY();
	{
		syncsub_commit(XACT_READ_COMMITTED);
		run_steps(procedure);
	}
	PG_FINALLY();
	{
		(void) LockRelease(&tag, ShareLock, true);
	}
	PG_END_TRY();
}

bool
syncsub_procedure_is_running(int64 subscription)
{
	return syncsub_lock_is_taken(SYNCSUB_LOCK_REPLAY, subscription) ||
		   syncsub_lock_is_taken(SYNCSUB_LOCK_STREAM_REBUILD, subscription);
}

static void
run_procedure(Procedure *procedure, bool may_commit)
{
	int isolation = XactIsoLevel;

	if (syncsub_queue_is_active())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s cannot be called from a handler or side effect",
					   procedure->name));

	syncsub_refuse_in_reset();
	syncsub_refuse_during_restore(procedure->name);
	procedure->handover.in_one_transaction = !may_commit;
	procedure->streams.in_one_transaction = !may_commit;
	if (!may_commit)
	{
		syncsub_require_read_committed(
			psprintf("%s in a transaction block", procedure->name));
		syncsub_cache_with_pin(start, procedure);

		/* This lets syncsub_status show since when we keep the workers off. */
		syncsub_lock(SYNCSUB_LOCK_SINCE, GetCurrentStatementStartTimestamp(),
					 ShareLock);
		run_steps(procedure);
		return;
	}

	/* A mistaken call should not commit what its caller has done so far. */
	syncsub_catalog_number(procedure->run.id);
	syncsub_procedure_begin();
	syncsub_commit(XACT_READ_COMMITTED);
	syncsub_cache_with_pin(start, procedure);
	run_steps_with_commits(procedure);
	syncsub_commit(isolation);
	syncsub_procedure_end();
}

void
syncsub_procedure_catch_up(const char *id, bool out_of_order, bool may_commit)
{
	const Procedure fresh = {.name = "syncsub_catch_up()",
							 .task = CATCH_UP,
							 .run.id = id,
							 .catch_up.out_of_order = out_of_order};
	Procedure procedure = fresh;
	int64 last_miss;

	run_procedure(&procedure, may_commit);

	/* Streams that had been rebuilt already may have missed events since. */
	if (procedure.streams_follow ||
		(procedure.task == REBUILD_STREAMS &&
		 syncsub_misses_count(procedure.run.subscription, &last_miss) > 0))
	{
		procedure = fresh;
		run_procedure(&procedure, may_commit);
	}
}

void
syncsub_procedure_rebuild(const char *id, Form_pg_proc reset, bool may_commit)
{
	Procedure procedure = {
		.name = "syncsub_rebuild()",
		.task = reset && reset->pronargs == 0 ? REBUILD : REBUILD_STREAMS,
		.run.id = id,
		.reset = reset};

	run_procedure(&procedure, may_commit);
}
