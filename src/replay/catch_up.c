/*-------------------------------------------------------------------------
 *
 * catch_up.c
 *	  Delivering the events that a subscription has missed.
 *
 * Live deliveries must not overtake the misses.  So a running synchronous
 * subscription either gets all of them in one batch, with writers locked out,
 * or is paused until the last.
 *
 * Workers keep off an asynchronous one meanwhile.  It can have misses beyond
 * its checkpoint, and follows the feed past those first, for the sake of their
 * streams' earlier events.  If an event fails again, its stream stays held up
 * and the others go on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pg/timeout.h"
#include "pg/xact.h"
#include "replay/async.h"
#include "replay/backlog.h"
#include "replay/catch_up.h"
#include "replay/failure.h"
#include "replay/order.h"
#include "replay/sieve.h"
#include "store/feed.h"
#include "subscription/catalog.h"
#include "subscription/exclusive_lock.h"
#include "subscription/misses.h"

/* A running subscription tries to catch up on this many without a pause. */
#define FEW_MISSES 100

static void
require_order(const SyncsubCatchUp *catch_up, SyncsubSubscription *subscription,
			  int64 checkpoint)
{
	SyncsubPartitions seen;

	if (catch_up->out_of_order)
		return;
	syncsub_partitions_read(&seen, subscription->number,
							subscription->async ? checkpoint : PG_INT64_MAX);
	syncsub_check_order(subscription, &seen);
}

void
syncsub_catch_up_begin(SyncsubCatchUp *catch_up, SyncsubRun *run)
{
	int64 checkpoint = syncsub_checkpoint_latest(run->subscription).position;
	SyncsubSubscription *subscription;

	catch_up->context = CurrentMemoryContext;
	syncsub_run_measure(
		run, 0, syncsub_misses_count(run->subscription, &catch_up->last_miss));
	subscription = syncsub_cache_find(run->subscription);
	run->sets_aside = subscription->async;
	if (subscription->async || subscription->state != SYNCSUB_RUNNING ||
		run->progress.total <= FEW_MISSES)
		return;
	require_order(catch_up, subscription, checkpoint);
	syncsub_catalog_set_state(run->subscription, SYNCSUB_PAUSED);
	syncsub_checkpoint_save(run->subscription, checkpoint, &run->progress);
}

static bool
is_not_rebuilding(const SyncsubRun *run,
				  const SyncsubSubscription *subscription)
{
	return subscription->state != SYNCSUB_REBUILDING;
}

/* One step, once its locks have been taken. */
typedef struct Step
{
	SyncsubCatchUp *catch_up;
	SyncsubRun *run;
	SyncsubHandover *handover;
	SyncsubSubscription *subscription;
	int64 checkpoint;
	int64 head;
	SyncsubStep result;
} Step;

/*
 * The feed is followed past the last miss, and further while a deferred
 * constraint needs later events.
 */
static bool
must_follow_feed(const Step *step)
{
	return step->subscription->async &&
		   step->checkpoint < (step->run->batcher.violated_after > 0 ?
								   Max(step->head, step->catch_up->last_miss) :
								   step->catch_up->last_miss);
}

/* It stops at a failed event, which may not hold up its stream. */
static void
follow_feed(Step *step)
{
	int64 end = syncsub_misses_next_failed(step->run->subscription,
										   step->checkpoint, step->head + 1);
	SyncsubBacklog backlog;

	step->catch_up->tried.skipped_after = step->checkpoint;
	step->catch_up->tried.skipped_before = end;
	if (end > step->head)
		end = step->head;
	else if (step->subscription->handler.takes_array)
		end = syncsub_feed_end_of_write(end);
	backlog = syncsub_async_feed_all(step->run, step->subscription,
									 step->checkpoint, end);

	syncsub_checkpoint_save(step->run->subscription, backlog.position,
							&step->run->progress);
	step->result = backlog.position >= step->head ? SYNCSUB_STEP_AT_HEAD :
													SYNCSUB_STEP_MORE;
}

/* Should the catch-up end here, workers deliver the events that are left. */
static void
wake_streams(const SyncsubSubscription *subscription, const SyncsubBatch *batch)
{
	List *streams = NIL;

	for (int i = 0; i < batch->count; i++)
	{
		if (i == 0 ||
			!syncsub_same_write(&batch->events[i - 1], &batch->events[i]))
			streams = lappend(streams, syncsub_subscription_stream(
										   subscription, &batch->events[i]));
	}
	syncsub_holds_wake(subscription, streams, GetCurrentTimestamp());
}

static void
deliver_misses(Step *step)
{
	SyncsubSubscription *subscription = step->subscription;
	SyncsubCatchUp *catch_up = step->catch_up;
	SyncsubRun *run = step->run;
	SyncsubBacklog backlog = syncsub_backlog_from_misses(
		subscription, catch_up->position,
		subscription->async ? step->checkpoint :
							  Max(step->head, step->checkpoint),
		syncsub_batch_cut(&run->batcher), &catch_up->tried);
	bool last = syncsub_handover_try_finish(
		step->handover, subscription,
		backlog.complete && !must_follow_feed(step),
		run->progress.done + backlog.batch.count > 0);

	if (subscription->state == SYNCSUB_RUNNING && !last && !subscription->async)
		syncsub_catalog_set_state(run->subscription, SYNCSUB_PAUSED);
	syncsub_batch_deliver(&run->batcher, subscription, &backlog,
						  SYNCSUB_CATCH_UP);
	if (subscription->async)
		wake_streams(subscription, &backlog.batch);

	catch_up->position = subscription->async && backlog.complete ?
							 step->checkpoint :
							 backlog.position;
	syncsub_run_measure(run, run->progress.done + backlog.batch.count,
						run->progress.total);
	syncsub_checkpoint_save(run->subscription, step->checkpoint,
							last ? NULL : &run->progress);
	step->result = syncsub_handover_end_step(step->handover);
}

static void
note_stuck(SyncsubCatchUp *catch_up, text *stream, int64 position)
{
	MemoryContext caller = MemoryContextSwitchTo(catch_up->context);
	SyncsubHeldStream *entry;

	if (catch_up->tried.stuck == NULL)
		catch_up->tried.stuck = syncsub_text_table("syncsub stuck streams",
												   sizeof(SyncsubHeldStream));
	stream = DatumGetTextPCopy(PointerGetDatum(stream));
	entry = hash_search(catch_up->tried.stuck, &stream, HASH_ENTER, NULL);
	entry->from = position;
	MemoryContextSwitchTo(caller);
}

/* Steps that are taken in a subtransaction. */
typedef struct Attempt
{
	SyncsubStep (*take_steps)(void *);
	void *arg;
	SyncsubStep result;
} Attempt;

static void
make_attempt(void *arg)
{
	Attempt *attempt = arg;

	attempt->result = attempt->take_steps(attempt->arg);
}

SyncsubStep
syncsub_catch_up_try(SyncsubCatchUp *catch_up, SyncsubRun *run,
					 SyncsubStep (*take_steps)(void *), void *arg)
{
	Attempt attempt = {take_steps, arg};
	int64 position = catch_up->position;
	SyncsubProgress progress = run->progress;
	SyncsubCheckpoint checkpoint;
	SyncsubSubscription *subscription;
	SyncsubFailure failure;
	ErrorData *error;
	text *stream;
	int exceeded;

	/*
	 * This lock outlasts the attempt, so no erasure comes before its failure is
	 * recorded.
	 */
	subscription = syncsub_run_lock(run, is_not_rebuilding, &checkpoint);
	syncsub_batch_begin_transaction(&run->batcher);
	syncsub_timeout_set(Max(subscription->options.timeout_ms, 0));
	error = syncsub_try_even_if_canceled(make_attempt, &attempt);
	exceeded = syncsub_timeout_reset();
	if (error == NULL)
	{
		(void) syncsub_batch_committed(&run->batcher);
		return attempt.result;
	}
	catch_up->position = position;
	run->progress = progress;
	if (exceeded == 0 &&
		syncsub_batch_failed(&run->batcher, subscription, error))
		return SYNCSUB_STEP_MORE;

	failure = syncsub_failure_describe(&run->batcher, error, exceeded);
	stream = failure.is_attempt ?
				 syncsub_failure_set_aside(subscription, &failure) :
				 NULL;
	if (stream == NULL)
		ReThrowError(error);
	ereport(
		WARNING, errcode(failure.sqlstate),
		errmsg("subscription \"%s\" could not deliver %s: %s", subscription->id,
			   syncsub_feed_describe(failure.position), failure.message),
		errhint("It stays in syncsub_missed, with its stream's later misses."));
	note_stuck(catch_up, stream, failure.position);
	syncsub_checkpoint_save(run->subscription, checkpoint.position,
							&run->progress);
	syncsub_batch_start_afresh(&run->batcher);
	return SYNCSUB_STEP_MORE;
}

SyncsubStep
syncsub_catch_up_step(SyncsubCatchUp *catch_up, SyncsubRun *run,
					  SyncsubHandover *handover)
{
	SyncsubCheckpoint checkpoint;
	SyncsubSubscription *subscription = syncsub_run_lock(run, is_not_rebuilding,
														 &checkpoint);
	int64 head = syncsub_handover_begin_step(
		handover, subscription, subscription->state == SYNCSUB_RUNNING);
	Step step = {catch_up, run, handover, NULL, checkpoint.position, head};
	bool is_live;

	subscription = step.subscription = syncsub_run_recheck(run,
														   is_not_rebuilding);
	is_live = subscription->state == SYNCSUB_RUNNING && !subscription->async;
	if (is_live && !handover->ready)
		return SYNCSUB_STEP_AT_HEAD;

	/*
	 * Writers may give the handler later events between our steps.  Workers
	 * keep off.
	 */
	if (is_live || !catch_up->order_checked)
		require_order(catch_up, subscription, checkpoint.position);
	catch_up->order_checked = true;
	if (subscription->exclusive && !subscription->async)
		syncsub_exclusive_lock(subscription);

	if (must_follow_feed(&step) && catch_up->position >= checkpoint.position)
		follow_feed(&step);
	else
		deliver_misses(&step);
	return step.result;
}
