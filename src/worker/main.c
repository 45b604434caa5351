/*-------------------------------------------------------------------------
 *
 * main.c
 *	  The background worker, which feeds subscriptions after commit.
 *
 * There is one for each database that has work.  It goes round the
 * subscriptions and gives each one batch in a transaction of its own, so one
 * that fails, lags or waits delays the others by a batch at most.  Between
 * transactions it holds no lock that anybody waits for.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/sleep.h"
#include "store/head.h"
#include "store/position.h"
#include "store/replica.h"
#include "store/restore.h"
#include "subscription/cache.h"
#include "subscription/worker_start.h"
#include "worker/job.h"
#include "worker/xact.h"

/*
 * The worker polls often until it has been idle for a while, and may then exit.
 */
#define BUSY_POLL_MS 3
#define IDLE_POLL_MS 50
#define IDLE_AFTER_MS 5000

/* What one look at the database has found. */
typedef struct Round
{
	bool must_exit; /* somebody wants to drop, rename or copy the database */
	bool has_subscriptions;
	bool has_work; /* some subscription is due, or waiting */
	List *due;
} Round;

extern PGDLLEXPORT void syncsub_worker_main(Datum database);

static void
survey_subscriptions(Round *round)
{
	List *subscriptions = syncsub_cache()->background;
	int64 head;
	int64 last;
	ListCell *cell;

	syncsub_jobs_prune();
	if (subscriptions == NIL || syncsub_is_replica())
		return;
	round->has_subscriptions = true;
	if (syncsub_restore_is_running())
	{
		round->has_work = true;
		return;
	}
	head = syncsub_head_compute();
	last = syncsub_position_last_to_follow();
	foreach(cell, subscriptions)
	{
		SyncsubJobState state = syncsub_job_state(lfirst(cell), head, last);

		round->has_work |= state != SYNCSUB_JOB_IDLE;
		if (state == SYNCSUB_JOB_DUE)
			round->due = lappend(round->due, lfirst(cell));
	}
}

static Round
survey(void)
{
	Round round = {0};
	bool installed = syncsub_worker_begin();
	LOCKTAG database;

	SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId,
					   0);
	round.must_exit = LockAcquire(&database, RowExclusiveLock, false, true) ==
					  LOCKACQUIRE_NOT_AVAIL;
	if (installed && !round.must_exit)
		survey_subscriptions(&round);
	syncsub_worker_commit(NULL);
	return round;
}

/*
 * Releases the worker lock, but takes it back if work has turned up meanwhile.
 */
static bool
may_exit(void)
{
	syncsub_worker_unlock();
	return !(syncsub_worker_is_requested() || survey().has_work) ||
		   !syncsub_worker_try_lock();
}

/* Returns how long to sleep afterwards, or -1 to exit. */
static long
run_round(TimestampTz *active_at)
{
	Round round = survey();
	bool more = false;
	bool recently_active;
	ListCell *cell;

	if (round.must_exit)
		return -1;
	foreach(cell, round.due)
	{
		MemoryContext context = AllocSetContextCreate(
			CurrentMemoryContext, "syncsub batch", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);

		CHECK_FOR_INTERRUPTS();
		more |= syncsub_job_run(lfirst(cell));
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
		*active_at = GetCurrentTimestamp();
	}
	if (round.due != NIL)
		pgstat_report_activity(STATE_IDLE, NULL);
	pgstat_report_stat(false);

	recently_active = !TimestampDifferenceExceeds(
		*active_at, GetCurrentTimestamp(), IDLE_AFTER_MS);
	if (!round.has_work && !(round.has_subscriptions && recently_active) &&
		!syncsub_worker_is_requested() && may_exit())
		return -1;
	if (more)
		return 0;
	return recently_active ? BUSY_POLL_MS : IDLE_POLL_MS;
}

void
syncsub_worker_main(Datum database)
{
	TimestampTz active_at = GetCurrentTimestamp();
	MemoryContext context;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database),
											  InvalidOid, 0);
	if (!syncsub_worker_try_lock())
		return;

	context = AllocSetContextCreate(TopMemoryContext, "syncsub worker",
									ALLOCSET_DEFAULT_SIZES);
	for (;;)
	{
		long delay;

		MemoryContextSwitchTo(context);
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		syncsub_cache_pin();
		delay = run_round(&active_at);
		syncsub_cache_unpin();
		MemoryContextReset(context);
		if (delay < 0)
			return;
		syncsub_sleep(delay);
	}
}
