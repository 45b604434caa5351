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

#include "access/xact.h"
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
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "delivery/deliver.h"
#include "store/feed.h"
#include "pg/sleep.h"
#include "store/replica.h"
#include "store/position.h"
#include "subscription/checkpoint.h"
#include "replay/batch.h"
#include "subscription/worker_start.h"
#include "store/writers_lock.h"

/* It looks this often at first, and less often once nothing happens. */
#define NAP_MS 3
#define LONG_NAP_MS 50
#define LINGER_MS 5000

/*
 * A handler that waits for a lock any longer is put off, as if it had failed.
 */
#define LOCK_TIMEOUT "500ms"

#define FIRST_RETRY_MS 100
#define MAX_RETRY_MS 3000

/* What the worker knows of a subscription; forgotten whenever any changes. */
typedef struct SyncsubJob
{
	SyncsubReplay replay;
	bool started;
	bool committing; /* did the latest step get as far as that? */
	List *writers;	 /* to wait out before the next step */
	int retry_ms;
	TimestampTz retry_at;
} Job;

typedef struct Round
{
	bool evicted; /* somebody wants the database to themselves */
	bool has_subscriptions;
	bool has_work; /* now or later */
	List *due;
} Round;

extern PGDLLEXPORT void syncsub_worker_main(Datum database);

/* Returns whether the extension exists. */
static bool
begin_transaction(void)
{
	MemoryContext context = CurrentMemoryContext;
	bool installed;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(context);
	XactIsoLevel = XACT_READ_COMMITTED;
	XactReadOnly = false;

	installed = syncsub_lock_extension();
	PushActiveSnapshot(GetTransactionSnapshot());
	return installed;
}

/* Deferred triggers run now, and must not get the worker's own rights. */
static void
commit_transaction(const SyncsubHandler *handler)
{
	MemoryContext context = CurrentMemoryContext;

	PopActiveSnapshot();
	if (handler && OidIsValid(handler->owner))
		syncsub_commit_as(handler->owner, handler->search_path);
	else
		CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

static Job *
job_of(SyncsubSubscription *subscription)
{
	if (subscription->job == NULL)
	{
		subscription->job = MemoryContextAllocZero(
			GetMemoryChunkContext(subscription), sizeof(Job));
		subscription->job->replay = (SyncsubReplay){
			.subscription = subscription->number,
			.id = subscription->id,
			.kind = subscription->state == SYNCSUB_REBUILDING ?
						SYNCSUB_REBUILD :
						SYNCSUB_ASYNC};
	}
	return subscription->job;
}

static void
survey_subscriptions(Round *round)
{
	List *subscriptions = syncsub_cache()->background;
	TimestampTz now = GetCurrentTimestamp();
	int64 head;
	int64 last;
	ListCell *cell;

	if (subscriptions == NIL || !syncsub_at_origin())
		return;
	round->has_subscriptions = true;
	head = syncsub_feed_head();
	last = syncsub_position_last();
	foreach(cell, subscriptions)
	{
		SyncsubSubscription *subscription = lfirst(cell);
		Job *job = job_of(subscription);
		bool rebuilding = subscription->state == SYNCSUB_REBUILDING;

		if (!job->started)
			job->replay.checkpoint = syncsub_checkpoint_latest(
				subscription->number);
		job->started = true;
		round->has_work |= rebuilding || job->replay.checkpoint < last;
		if ((rebuilding || job->replay.checkpoint < head) &&
			now >= job->retry_at &&
			syncsub_writers_have_ended(job->writers, false))
			round->due = lappend(round->due, subscription);
	}
}

static Round
survey(void)
{
	Round round = {0};
	bool installed = begin_transaction();
	LOCKTAG database;

	SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId,
					   0);
	round.evicted = LockAcquire(&database, RowExclusiveLock, false, true) ==
					LOCKACQUIRE_NOT_AVAIL;
	if (installed && !round.evicted)
		survey_subscriptions(&round);
	commit_transaction(NULL);
	return round;
}

static void
take_step(SyncsubSubscription *subscription, SyncsubStep *step)
{
	Job *job = subscription->job;

	*step = SYNCSUB_STEP_BUSY;
	job->committing = false;
	if (begin_transaction())
	{
		(void) set_config_option("lock_timeout", LOCK_TIMEOUT, PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
								 false);
		*step = syncsub_replay_step(&job->replay);
	}
	list_free_deep(job->writers);
	job->writers = NIL;
	if (*step == SYNCSUB_STEP_AT_HEAD && job->replay.kind == SYNCSUB_REBUILD)
	{
		MemoryContext caller = MemoryContextSwitchTo(
			GetMemoryChunkContext(job));

		job->writers = syncsub_open_writers();
		MemoryContextSwitchTo(caller);
	}
	job->committing = true;
	commit_transaction(job->replay.handler);
}

/*
 * Returns the error if the step or its commit fails, and is then rolled back.
 */
static ErrorData *
try_step(SyncsubSubscription *subscription, SyncsubStep *step)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		take_step(subscription, step);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(context);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return error;
}

static void
back_off(SyncsubSubscription *subscription, const ErrorData *error)
{
	Job *job = subscription->job;

	if (job->retry_ms == 0)
		ereport(
			LOG, errcode(error->sqlerrcode),
			errmsg(
				"syncsub subscription \"%s\" failed, and will be retried: %s",
				subscription->id, error->message),
			error->context ? errdetail_internal("%s", error->context) : 0);
	job->retry_ms = Min(Max(2 * job->retry_ms, FIRST_RETRY_MS), MAX_RETRY_MS);
	job->retry_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
												job->retry_ms);

	if (begin_transaction())
		syncsub_checkpoint_report_problem(subscription->number, error->message);
	commit_transaction(NULL);
}

/* Returns whether there is more to do for the subscription right away. */
static bool
serve(SyncsubSubscription *subscription)
{
	Job *job = subscription->job;
	SyncsubStep step = SYNCSUB_STEP_BUSY;
	ErrorData *error;

	pgstat_report_activity(STATE_RUNNING,
						   psprintf("subscription \"%s\"", subscription->id));
	error = try_step(subscription, &step);
	if (error == NULL)
	{
		job->retry_ms = 0;
		return step == SYNCSUB_STEP_MORE || step == SYNCSUB_STEP_NEARLY;
	}

	/* Close in on the event at fault, so that those before it get through. */
	job->started = false;
	job->replay.batch_size = Max(job->replay.attempted / 2, 1);
	if (job->replay.attempted > 1 &&
		error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		return true;
	/*
	 * A deferred constraint fails the commit, which no subtransaction covers.
	 */
	if (job->committing && subscription->skips && job->replay.attempted == 1 &&
		job->replay.first_attempted != job->replay.skip_position &&
		!syncsub_asks_for_retry(error))
	{
		if (job->replay.skip_error)
			pfree(job->replay.skip_error);
		job->replay.skip_error = MemoryContextStrdup(GetMemoryChunkContext(job),
													 error->message);
		job->replay.skip_position = job->replay.first_attempted;
		return true;
	}
	back_off(subscription, error);
	return false;
}

/* Gives up the post, unless work has turned up meanwhile. */
static bool
try_to_leave(void)
{
	syncsub_worker_unlock();
	return !(syncsub_worker_is_requested() || survey().has_work) ||
		   !syncsub_worker_try_lock();
}

/* Returns how long to sleep afterwards, or -1 to leave. */
static long
go_round(TimestampTz *active_at)
{
	Round round = survey();
	bool more = false;
	bool lingering;
	ListCell *cell;

	if (round.evicted)
		return -1;
	foreach(cell, round.due)
	{
		MemoryContext context = AllocSetContextCreate(
			CurrentMemoryContext, "syncsub batch", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);

		CHECK_FOR_INTERRUPTS();
		more |= serve(lfirst(cell));
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
		*active_at = GetCurrentTimestamp();
	}
	if (round.due != NIL)
		pgstat_report_activity(STATE_IDLE, NULL);
	pgstat_report_stat(false);

	lingering = !TimestampDifferenceExceeds(*active_at, GetCurrentTimestamp(),
											LINGER_MS);
	if (!round.has_work && !(round.has_subscriptions && lingering) &&
		!syncsub_worker_is_requested() && try_to_leave())
		return -1;
	if (more)
		return 0;
	return lingering ? NAP_MS : LONG_NAP_MS;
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
		long nap;

		MemoryContextSwitchTo(context);
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		syncsub_cache_pin();
		nap = go_round(&active_at);
		syncsub_cache_unpin();
		MemoryContextReset(context);
		if (nap < 0)
			return;
		syncsub_sleep(nap);
	}
}
