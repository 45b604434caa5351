/*-------------------------------------------------------------------------
 *
 * plan.c
 *	  Finding out what a worker is to do next.
 *
 * Subscriptions take turns, a batch at a time.  Within one, the partition with
 * the oldest event goes first, and retries get no more time than the feed.  On
 * the way, this moves checkpoints over the events that need no delivery.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pool/make_way.h"
#include "pool/request.h"
#include "pool/shared.h"
#include "replay/async.h"
#include "replay/retry.h"
#include "store/head.h"
#include "store/position.h"
#include "store/replica.h"
#include "store/restore.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "timer/fire.h"
#include "worker/loss.h"
#include "worker/plan.h"
#include "worker/session.h"
#include "worker/timer_job.h"

/* Not everything that we wait for calls a worker when it ends. */
#define POLL_MS 250
#define SHORT_POLL_MS 20

/* Only one worker at a time waits for the stream of a timer. */
#define WAITING_PARTITION 0

/*
 * Unless somebody asks, a checkpoint is moved without a batch only this often.
 */
#define ADVANCE_MS 200

typedef struct Planner
{
	const SyncsubCall *call;
	SyncsubPlan plan;
	TimestampTz now;
	bool unread; /* is there more of the log to look through? */
} Planner;

static void
look_again_at(Planner *planner, TimestampTz time)
{
	planner->plan.due_at = Min(planner->plan.due_at, time);
}

static void
look_again_in(Planner *planner, int milliseconds)
{
	look_again_at(planner,
				  TimestampTzPlusMilliseconds(planner->now, milliseconds));
}

/*
 * We take the first task that is free.  For a second one, another worker is
 * called.
 */
static void
offer(Planner *planner, SyncsubTask task, SyncsubTaskKind kind, int partition)
{
	const SyncsubTask *ours = &planner->plan.task;

	if (!syncsub_seat_may_claim(task.subscription->number, partition))
		return;
	task.kind = kind;
	task.partition = partition;
	if (ours->subscription == NULL)
		planner->plan.task = task;
	else if (ours->subscription != task.subscription ||
			 ours->partition != partition)
		look_again_at(planner, planner->now);
}

/* These two return whether there is such work, free or not. */
static bool
offer_feed(Planner *planner, SyncsubTask task)
{
	bool whole = task.subscription->options.partitions == 0;
	int64 position = 0;
	int partition;

	while ((partition = syncsub_lookahead_next_oldest(&task.job->lookahead,
													  &position)) >= 0 &&
		   (planner->plan.due_at > planner->now ||
			planner->plan.task.subscription == NULL))
		offer(planner, task, SYNCSUB_TASK_FEED,
			  whole ? SYNCSUB_WHOLE : partition);
	return position > 0;
}

static bool
offer_retries(Planner *planner, SyncsubTask task,
			  const SyncsubPartitions *partitions)
{
	int count = Max(partitions->count, 1);
	SyncsubRetries retries;
	bool found = false;

	syncsub_retries_find(&retries, task.subscription->number, partitions);
	look_again_at(planner, retries.next_at);
	for (int i = 0; i < count; i++)
	{
		int partition = (retries.first + i) % count;

		if (retries.due[partition])
			offer(planner, task, SYNCSUB_TASK_RETRY,
				  partitions->count == 0 ? SYNCSUB_WHOLE : partition);
		found |= retries.due[partition];
	}
	return found;
}

static void
advance(Planner *planner, SyncsubJob *job)
{
	if (job->advanced_at > planner->call->asked_at &&
		job->advanced_at <= planner->now &&
		!TimestampDifferenceExceeds(job->advanced_at, planner->now, ADVANCE_MS))
	{
		look_again_at(
			planner, TimestampTzPlusMilliseconds(job->advanced_at, ADVANCE_MS));
		return;
	}
	syncsub_async_advance(&job->run, &job->lookahead);
	job->advanced_at = planner->now;

	/* The row may have been busy. */
	look_again_in(planner, POLL_MS);
}

static void
plan_async(Planner *planner, SyncsubTask task,
		   const SyncsubCheckpoint *checkpoint)
{
	SyncsubJob *job = task.job;
	bool retries_first = job->retry_excess == 0;
	SyncsubPartitions partitions;
	bool has_feed;
	bool has_retries = false;

	syncsub_partitions_read(&partitions, job->run.subscription,
							checkpoint->position);
	if (partitions.count != task.subscription->options.partitions)
	{
		offer(planner, task, SYNCSUB_TASK_FEED, SYNCSUB_WHOLE);
		return;
	}
	if (partitions.count == 0 &&
		!syncsub_seat_may_claim(job->run.subscription, SYNCSUB_WHOLE))
		return;
	if (!syncsub_lookahead_update(&job->lookahead, task.subscription,
								  &partitions, planner->plan.head))
		planner->unread = true;

	if (retries_first)
		has_retries = offer_retries(planner, task, &partitions);
	has_feed = offer_feed(planner, task);
	if (!retries_first)
		has_retries = offer_retries(planner, task, &partitions);

	/*
	 * Without partitions, the next batch moves the checkpoint.  A failure is
	 * over when nothing is left to fail.
	 */
	if (partitions.count == 0 &&
		(has_feed || (has_retries && checkpoint->retry.at != 0)))
		return;
	if (syncsub_lookahead_done_up_to(&job->lookahead) > checkpoint->position ||
		(checkpoint->retry.at != 0 && !has_feed && !has_retries))
		advance(planner, job);
}

static void
plan_subscription(Planner *planner, SyncsubSubscription *subscription)
{
	SyncsubTask task = {subscription, syncsub_job_find(subscription)};
	SyncsubCheckpoint checkpoint = syncsub_checkpoint_latest(
		subscription->number);
	TimestampTz not_before = Max(checkpoint.retry.at, task.job->not_before);

	if (!syncsub_is_due(not_before, planner->now))
		look_again_at(planner, not_before);
	else if (syncsub_must_keep_off(subscription->number) ||
			 !syncsub_writers_have_ended(task.job->writers, false))
		look_again_in(planner, SHORT_POLL_MS);
	else if (subscription->state == SYNCSUB_REBUILDING)
		offer(planner, task, SYNCSUB_TASK_REBUILD, SYNCSUB_WHOLE);
	else
		plan_async(planner, task, &checkpoint);
}

static TransactionId
version_of(int64 number)
{
	const SyncsubSubscription *subscription = syncsub_cache_find(number);

	return subscription ? subscription->changed_by : InvalidTransactionId;
}

static void
plan_subscriptions(Planner *planner)
{
	SyncsubPlan *plan = &planner->plan;
	List *subscriptions;
	int first = 0;

	plan->has_subscriptions = true;
	plan->head = syncsub_head_compute();
	if (plan->head < syncsub_position_last_to_follow())
		look_again_in(planner, POLL_MS);

	subscriptions = syncsub_cache()->background;
	while (first < list_length(subscriptions) &&
		   ((SyncsubSubscription *) list_nth(subscriptions, first))->number <=
			   planner->call->last_served)
		first++;
	for (int i = 0;
		 i < list_length(subscriptions) &&
		 (plan->task.subscription == NULL || plan->due_at > planner->now);
		 i++)
		plan_subscription(
			planner,
			list_nth(subscriptions, (first + i) % list_length(subscriptions)));
	if (planner->unread)
		look_again_at(planner, planner->now);
}

/*
 * Timers and subscriptions take turns, and another worker is called for the
 * rest.
 */
static void
offer_timers(Planner *planner, text *held)
{
	static bool timers_turn = true;
	SyncsubPlan *plan = &planner->plan;
	int partition = held ? WAITING_PARTITION : MyProcPid;

	if (!syncsub_seat_may_claim(SYNCSUB_TIMER_CLAIM, partition))
		return;
	if (plan->task.subscription)
	{
		look_again_at(planner, planner->now);
		timers_turn = !timers_turn;
		if (!timers_turn)
			return;
	}
	plan->task.subscription = NULL;
	plan->fires_timers = true;
	plan->timer_partition = partition;
	plan->held = held;

	/* Should the batch take long, another worker goes on with other streams. */
	look_again_in(planner, SHORT_POLL_MS);
}

static void
plan_timers(Planner *planner)
{
	SyncsubDueTimers due = syncsub_timers_survey();
	TimestampTz lead = (int64) SYNCSUB_TIMER_LEAD_MS * 1000;

	if (due.busy_since != DT_NOEND)
		look_again_in(planner, TimestampDifferenceExceeds(
								   due.busy_since, planner->now, POLL_MS) ?
								   POLL_MS :
								   SHORT_POLL_MS);
	if (!due.has_free && due.next_at != DT_NOEND)
		look_again_at(planner, due.next_at - lead > planner->now ?
								   due.next_at - lead :
								   due.next_at);

	if (!due.has_free && due.held == NULL)
		return;
	if (!syncsub_is_due(syncsub_timer_job_not_before(), planner->now))
		look_again_at(planner, syncsub_timer_job_not_before());
	else if (syncsub_must_keep_off(SYNCSUB_TIMER_CLAIM))
		look_again_in(planner, SHORT_POLL_MS);
	else
		offer_timers(planner, due.has_free ? NULL : due.held);
}

static void
survey(void *arg)
{
	Planner *planner = arg;

	/* A change interrupts batches as it commits, unless it was prepared. */
	syncsub_seat_interrupt_outdated(version_of);
	syncsub_jobs_prune();
	if (syncsub_is_replica())
		return;
	if (syncsub_restore_is_running())
	{
		look_again_in(planner, POLL_MS);
		return;
	}

	/* Whatever a crash takes back of this transaction is found again. */
	(void) set_config_option("synchronous_commit", "off", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
	syncsub_loss_record(planner->call->loss);
	if (syncsub_cache()->background != NIL)
		plan_subscriptions(planner);
	plan_timers(planner);
}

SyncsubPlan
syncsub_plan(const SyncsubCall *call)
{
	Planner planner = {call, {.due_at = SYNCSUB_NEVER}, GetCurrentTimestamp()};
	ErrorData *error;

	if (syncsub_worker_is_requested())
		look_again_in(&planner, POLL_MS);
	error = syncsub_session_try(survey, &planner);
	if (error == NULL)
		return planner.plan;

	planner.plan = (SyncsubPlan){.due_at = SYNCSUB_NEVER};
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED)
		look_again_in(&planner, POLL_MS);
	else
	{
		ereport(LOG, errcode(error->sqlerrcode),
				errmsg("syncsub worker could not look for work: %s",
					   error->message));
		look_again_in(&planner, SYNCSUB_MAX_BACK_OFF_MS);
	}
	return planner.plan;
}
