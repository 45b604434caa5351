/*-------------------------------------------------------------------------
 *
 * job.c
 *	  The worker's work for one subscription: when it is due, and one step of
 *	  it.
 *
 * A job in memory holds only what can be learnt again, such as the size of a
 * batch.  Failures and the time of the next attempt are kept with the
 * checkpoint, so the back-off survives changes of other subscriptions, and the
 * worker itself.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "replay/async.h"
#include "replay/rebuild.h"
#include "store/feed.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "worker/job.h"
#include "worker/xact.h"

/* A handler that waits longer for a lock is put off, as if it had failed. */
#define LOCK_TIMEOUT "500ms"

#define FIRST_RETRY_MS 100
#define MAX_RETRY_MS 3000

typedef struct Job
{
	SyncsubRun run;		   /* its first field is the hash key */
	TransactionId version; /* of the subscription's row */
	bool changed;		   /* has that changed since the last attempt? */
	bool rebuilding;
	SyncsubHandover handover;
	List *writers; /* that must end before the next step */

} Job;

static HTAB *jobs = NULL;

static Job *
find_job(const SyncsubSubscription *subscription)
{
	bool found;
	Job *job;

	StaticAssertStmt(offsetof(Job, run.subscription) == 0,
					 "the key must come first");
	if (jobs == NULL)
		jobs = hash_create(
			"syncsub jobs", 16,
			&(HASHCTL){.keysize = sizeof(int64), .entrysize = sizeof(Job)},
			HASH_ELEM | HASH_BLOBS);
	job = hash_search(jobs, &subscription->number, HASH_ENTER, &found);
	if (found && job->version == subscription->changed_by)
		return job;

	/*
	 * What was learnt about the subscription does not hold for its replacement.
	 */
	if (found)
		list_free_deep(job->writers);
	*job = (Job){.run.subscription = subscription->number,
				 .version = subscription->changed_by,
				 .changed = found,
				 .rebuilding = subscription->state == SYNCSUB_REBUILDING};
	return job;
}

void
syncsub_jobs_prune(void)
{
	HASH_SEQ_STATUS scan;
	Job *job;

	if (jobs == NULL ||
		hash_get_num_entries(jobs) <= list_length(syncsub_cache()->background))
		return;
	hash_seq_init(&scan, jobs);
	while ((job = hash_seq_search(&scan)) != NULL)
	{
		if (list_member_ptr(syncsub_cache()->background,
							syncsub_cache_find(job->run.subscription)))
			continue;
		list_free_deep(job->writers);
		hash_search(jobs, job, HASH_REMOVE, NULL);
	}
}

/*
 * A time further off than any back-off means that the clock has been set back.
 */
static bool
is_backing_off(const SyncsubCheckpoint *checkpoint)
{
	TimestampTz now = GetCurrentTimestamp();

	return now < checkpoint->retry_at &&
		   checkpoint->retry_at <=
			   TimestampTzPlusMilliseconds(now, MAX_RETRY_MS);
}

SyncsubJobState
syncsub_job_state(const SyncsubSubscription *subscription, int64 head,
				  int64 last)
{
	SyncsubCheckpoint checkpoint = syncsub_checkpoint_latest(
		subscription->number);
	Job *job = find_job(subscription);

	if (!job->rebuilding && checkpoint.position >= head)
		return checkpoint.position >= last ? SYNCSUB_JOB_IDLE :
											 SYNCSUB_JOB_WAITING;
	if ((is_backing_off(&checkpoint) && !job->changed) ||
		!syncsub_writers_have_ended(job->writers, false))
		return SYNCSUB_JOB_WAITING;
	return SYNCSUB_JOB_DUE;
}

static SyncsubStep
take_step(void *arg)
{
	Job *job = arg;

	return job->rebuilding ? syncsub_rebuild_step(&job->run, &job->handover) :
							 syncsub_async_step(&job->run);
}

static SyncsubStep
run_transaction(Job *job)
{
	SyncsubStep step = SYNCSUB_STEP_BUSY;

	job->run.handler = NULL;
	list_free_deep(job->writers);
	job->writers = NIL;
	if (syncsub_worker_begin())
	{
		(void) set_config_option("lock_timeout", LOCK_TIMEOUT, PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
								 false);
		step = syncsub_run_transaction(&job->run, take_step, job);
	}
	if (job->rebuilding && step == SYNCSUB_STEP_AT_HEAD)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		job->writers = syncsub_open_writers();
		MemoryContextSwitchTo(caller);
	}
	syncsub_worker_commit(job->run.handler);
	syncsub_batch_committed(&job->run.batcher);
	return step;
}

/* If the transaction fails, this rolls back and returns the error. */
static ErrorData *
try_transaction(Job *job, SyncsubStep *step)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		*step = run_transaction(job);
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

static char *
describe_failure(const Job *job, const ErrorData *error, int64 attempts)
{
	char *culprit = syncsub_feed_describe(
		syncsub_batch_failed_position(&job->run.batcher));

	return psprintf("%s failed with SQLSTATE %s after %lld %s: %s",
					culprit ? culprit : "a batch",
					unpack_sql_state(error->sqlerrcode), (long long) attempts,
					attempts == 1 ? "attempt" : "attempts", error->message);
}

static void
back_off(const Job *job, const SyncsubSubscription *subscription,
		 const ErrorData *error)
{
	SyncsubCheckpoint checkpoint;

	if (syncsub_worker_begin() &&
		syncsub_checkpoint_lock(subscription->number, false, &checkpoint))
	{
		/*
		 * If an erasure has come between, the message may quote what it erased.
		 */
		bool erased = job->run.batcher.count > 0 &&
					  checkpoint.changed_by != job->run.checkpoint_version;
		int delay = FIRST_RETRY_MS;

		for (int64 i = 0; i < checkpoint.attempts && delay < MAX_RETRY_MS; i++)
			delay = Min(2 * delay, MAX_RETRY_MS);
		if (checkpoint.problem == NULL ||
			strstr(checkpoint.problem, error->message) == NULL)
			ereport(
				LOG, errcode(error->sqlerrcode),
				errmsg(
					"syncsub subscription \"%s\" failed, and will be retried: %s",
					subscription->id, error->message),
				error->context ? errdetail_internal("%s", error->context) : 0);
		syncsub_checkpoint_fail(
			subscription->number,
			erased ? NULL :
					 describe_failure(job, error, checkpoint.attempts + 1),
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), delay));
	}
	syncsub_worker_commit(NULL);
}

bool
syncsub_job_run(const SyncsubSubscription *subscription)
{
	Job *job = find_job(subscription);
	SyncsubStep step = SYNCSUB_STEP_BUSY;
	ErrorData *error;

	Assert(syncsub_cache_is_pinned());
	pgstat_report_activity(STATE_RUNNING,
						   psprintf("subscription \"%s\"", subscription->id));
	job->changed = false;
	error = try_transaction(job, &step);
	if (error == NULL)
		return step == SYNCSUB_STEP_MORE;
	if (syncsub_batch_work_around(&job->run.batcher, subscription, error))
		return true;
	back_off(job, subscription, error);
	return false;
}
