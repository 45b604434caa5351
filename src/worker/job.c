/*-------------------------------------------------------------------------
 *
 * job.c
 *	  A worker's work for one subscription.
 *
 * A failure is recorded after its transaction has been rolled back, but under
 * the same claim.  So no erasure can come between, whose data the message might
 * quote.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pool/seat.h"
#include "replay/async.h"
#include "replay/failure.h"
#include "replay/rebuild.h"
#include "replay/retry.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "worker/job.h"
#include "worker/session.h"

#define MAX_PUT_OFF_MS 250

/* The feed can make up for no more time than this that retries have taken. */
#define MAX_EXCESS_USECS ((int64) 10 * USECS_PER_SEC)

/* A task that is being carried out. */
typedef struct Attempt
{
	const SyncsubTask *task;
	SyncsubStep step;
	SyncsubCommitter committer;
	SyncsubFailure failure;
	bool recorded;
} Attempt;

static HTAB *jobs = NULL;

static void
free_job(SyncsubJob *job)
{
	list_free_deep(job->writers);
	MemoryContextDelete(job->lookahead.context);
}

SyncsubJob *
syncsub_job_find(const SyncsubSubscription *subscription)
{
	bool found;
	SyncsubJob *job;

	StaticAssertStmt(offsetof(SyncsubJob, run.subscription) == 0,
					 "the key must come first");
	if (jobs == NULL)
		jobs = hash_create("syncsub jobs", 16,
						   &(HASHCTL){.keysize = sizeof(int64),
									  .entrysize = sizeof(SyncsubJob)},
						   HASH_ELEM | HASH_BLOBS);
	job = hash_search(jobs, &subscription->number, HASH_ENTER, &found);
	if (found && job->version == subscription->changed_by)
		return job;

	/*
	 * What was learnt about the subscription does not hold for its replacement.
	 */
	if (found)
		free_job(job);
	*job = (SyncsubJob){.run.subscription = subscription->number,
						.version = subscription->changed_by};
	job->lookahead.context = AllocSetContextCreate(
		TopMemoryContext, "syncsub lookahead", ALLOCSET_SMALL_SIZES);
	return job;
}

void
syncsub_jobs_prune(void)
{
	HASH_SEQ_STATUS scan;
	SyncsubJob *job;

	if (jobs == NULL ||
		hash_get_num_entries(jobs) <= list_length(syncsub_cache()->background))
		return;
	hash_seq_init(&scan, jobs);
	while ((job = hash_seq_search(&scan)) != NULL)
	{
		if (list_member_ptr(syncsub_cache()->background,
							syncsub_cache_find(job->run.subscription)))
			continue;
		free_job(job);
		hash_search(jobs, job, HASH_REMOVE, NULL);
	}
}

static SyncsubStep
take_step(void *arg)
{
	const SyncsubTask *task = arg;
	SyncsubJob *job = task->job;

	if (task->kind == SYNCSUB_TASK_REBUILD)
		return syncsub_rebuild_step(&job->run, &job->handover);
	if (task->kind == SYNCSUB_TASK_RETRY)
		return syncsub_retry_step(&job->run, task->partition);
	if (task->partition == SYNCSUB_WHOLE)
		return syncsub_async_step(&job->run);
	return syncsub_async_partition_step(&job->run, &job->lookahead,
										task->partition);
}

static void
deliver(void *arg)
{
	Attempt *attempt = arg;
	SyncsubJob *job = attempt->task->job;

	list_free_deep(job->writers);
	job->writers = NIL;
	attempt->step = syncsub_run_transaction(
		&job->run, take_step, unconstify(SyncsubTask *, attempt->task));
	if (job->run.handler)
		attempt->committer = (SyncsubCommitter){
			job->run.handler->function.owner,
			job->run.handler->function.search_path};
	if (!attempt->task->subscription->async &&
		attempt->step == SYNCSUB_STEP_AT_HEAD)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		job->writers = syncsub_open_writers();
		MemoryContextSwitchTo(caller);
	}
}

static void
set_aside(void *arg)
{
	Attempt *attempt = arg;
	int64 number = attempt->task->subscription->number;
	int partition = attempt->task->partition;
	SyncsubCheckpoint checkpoint = {0};
	SyncsubSubscription *subscription;

	if (partition == SYNCSUB_WHOLE ?
			!syncsub_checkpoint_lock(number, false, &checkpoint) :
			!syncsub_partition_try_lock(number, partition))
		return;
	subscription = syncsub_cache_find(number);
	if (subscription == NULL ||
		syncsub_failure_set_aside(subscription, &attempt->failure) == NULL)
		return;
	if (checkpoint.failed_at == attempt->failure.position)
		syncsub_checkpoint_save(number, checkpoint.position, NULL);
	else
		syncsub_async_touch(number, partition);
	attempt->recorded = true;
}

static void
hold_up(void *arg)
{
	Attempt *attempt = arg;
	SyncsubSubscription *subscription = attempt->task->subscription;
	SyncsubCheckpoint checkpoint;

	attempt->recorded = syncsub_checkpoint_lock(subscription->number, false,
												&checkpoint);
	if (attempt->recorded)
		syncsub_failure_hold_up(subscription, &checkpoint, &attempt->failure);
}

static bool
try_to_record(Attempt *attempt, SyncsubWork record)
{
	int exceeded;
	ErrorData *error = syncsub_session_try_as(attempt->task->subscription, NULL,
											  record, attempt, &exceeded);

	if (error && record == hold_up)
		ereport(
			LOG, errcode(error->sqlerrcode),
			errmsg(
				"syncsub could not record a failure of subscription \"%s\": %s",
				attempt->task->subscription->id, error->message));
	attempt->recorded &= error == NULL;
	return attempt->recorded;
}

/* Returns false if there was a failure, which is then in the attempt. */
static bool
deliver_what_we_can(Attempt *attempt)
{
	SyncsubSubscription *subscription = attempt->task->subscription;
	SyncsubRun *run = &attempt->task->job->run;
	SyncsubBatcher *batcher = &run->batcher;

	syncsub_batch_start_afresh(batcher);
	while (!syncsub_seat_must_give_way())
	{
		ErrorData *error;
		int exceeded;

		attempt->committer = (SyncsubCommitter){0};
		syncsub_batch_begin_transaction(batcher);
		error = syncsub_session_try_as(subscription, &attempt->committer,
									   deliver, attempt, &exceeded);
		if (error == NULL)
		{
			if (syncsub_batch_committed(batcher))
				continue;
			break;
		}
		if (syncsub_seat_must_give_way() && exceeded == 0)
			break;
		if (exceeded == 0 && syncsub_batch_failed(batcher, subscription, error))
			continue;

		/*
		 * If the events before a failure need one after it, that failure is the
		 * true cause.
		 */
		if (batcher->stop_before > 0 && batcher->failed_at == 0)
			break;
		attempt->failure = syncsub_failure_describe(batcher, error, exceeded);
		if (try_to_record(attempt, set_aside) || batcher->failed_at == 0 ||
			batcher->failed_at == batcher->first_position ||
			attempt->task->kind == SYNCSUB_TASK_RETRY)
			break;
		batcher->stop_before = batcher->failed_at;
		batcher->size = batcher->first_count;
	}
	return attempt->failure.message == NULL;
}

bool
syncsub_task_run(const SyncsubTask *task)
{
	SyncsubJob *job = task->job;
	TimestampTz started_at = GetCurrentTimestamp();
	Attempt attempt = {task, SYNCSUB_STEP_BUSY};
	bool succeeded;
	TimestampTz now;

	Assert(syncsub_cache_is_pinned());
	pgstat_report_activity(
		STATE_RUNNING, psprintf("subscription \"%s\"", task->subscription->id));
	succeeded = deliver_what_we_can(&attempt);
	if (!succeeded && !attempt.recorded)
		(void) try_to_record(&attempt, hold_up);
	pgstat_report_activity(STATE_IDLE, NULL);

	now = GetCurrentTimestamp();
	job->retry_excess += task->kind == SYNCSUB_TASK_RETRY ? now - started_at :
															started_at - now;
	job->retry_excess = Max(Min(job->retry_excess, MAX_EXCESS_USECS), 0);

	/* Without this, whatever was in the way would be run into again at once. */
	if (succeeded ? attempt.step == SYNCSUB_STEP_BUSY : !attempt.recorded)
		job->put_off_ms = succeeded ?
							  Min(2 * job->put_off_ms + 1, MAX_PUT_OFF_MS) :
							  SYNCSUB_MAX_BACK_OFF_MS;
	else
		job->put_off_ms = 0;
	job->not_before = TimestampTzPlusMilliseconds(now, job->put_off_ms);
	return succeeded;
}
