/*-------------------------------------------------------------------------
 *
 * batch.c
 *	  Feeding a subscription stored events, one batch at a time.
 *
 * A rebuild commits the state "rebuilding" and waits out the open writers, so
 * that no live delivery follows the reset.  It then follows the feed, while
 * writers record misses that it deletes as it passes them.  A catch-up follows
 * the misses instead.  Each batch checks, under the lock on the progress row,
 * that no other run has taken over.
 *
 * To hand back to live delivery with no gap and no overlap, the last batch runs
 * with the writers held, and sets "running" in the same transaction.  Writers
 * queue behind the request for that lock, so it is given up after a short time,
 * which grows only as far as the writers' own transactions force it to.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "replay/backlog.h"
#include "delivery/callback.h"
#include "delivery/deliver.h"
#include "store/feed.h"
#include "subscription/misses.h"
#include "store/position.h"
#include "subscription/checkpoint.h"
#include "replay/batch.h"
#include "subscription/catalog.h"
#include "subscription/worker_start.h"
#include "subscription/exclusive_lock.h"
#include "store/writers_lock.h"

/* Batches are sized to take about this long, as the last one holds writers. */
#define BATCH_MS 40
#define MAX_GROWTH 4
#define ARRAY_BATCH_SIZE 1000
#define MAX_BATCH_SIZE 10000

#define FIRST_PATIENCE_MS 25
#define MAX_PATIENCE_STEP_MS 1000

static bool
may_feed(const SyncsubReplay *replay, const SyncsubSubscription *subscription)
{
	if (replay->kind == SYNCSUB_ASYNC)
		return subscription->state == SYNCSUB_RUNNING;
	if (replay->kind == SYNCSUB_CATCH_UP)
		return subscription->state != SYNCSUB_REBUILDING;
	return subscription->state == SYNCSUB_REBUILDING &&
		   subscription->replays == (replay->run == 0);
}

/*
 * The subscription as it is now.  If it is no longer ours, NULL for the worker.
 */
static SyncsubSubscription *
look_up(const SyncsubReplay *replay, const SyncsubCheckpoint *progress)
{
	SyncsubSubscription *subscription = syncsub_cache_find(
		syncsub_cache(), replay->subscription);
	bool ours = subscription && may_feed(replay, subscription);

	if (replay->run == 0)
		return ours ? subscription : NULL;
	if (subscription == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" has been cancelled", replay->id));
	if (!ours || progress->run != replay->run)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"another rebuild or catch-up of subscription \"%s\" has taken over",
				replay->id));
	return subscription;
}

static SyncsubSubscription *
claim(const SyncsubReplay *replay, SyncsubCheckpoint *progress)
{
	SyncsubSubscription *subscription;
	bool locked;

	syncsub_lock_extension();
	locked = syncsub_checkpoint_lock(replay->subscription, replay->run != 0,
									 progress);
	subscription = look_up(replay, progress);
	return locked ? subscription : NULL;
}

static bool
got_writers(const SyncsubReplay *replay)
{
	return FullTransactionIdEquals(replay->held_in, GetTopFullTransactionId());
}

/* Is it safe to set "running" in this transaction? */
static bool
secure_finish(SyncsubReplay *replay, const SyncsubSubscription *subscription)
{
	bool live = replay->kind == SYNCSUB_CATCH_UP &&
				subscription->state == SYNCSUB_RUNNING;

	if (replay->kind == SYNCSUB_ASYNC)
		return false;
	if (replay->holds_writers || subscription->async || got_writers(replay))
		return true;
	if (!replay->near_end && !live)
		return false;

	/* First the row, so that writers never wait behind a switch. */
	syncsub_lock_subscription_number(replay->subscription);
	replay->patience_ms = Max(replay->patience_ms, FIRST_PATIENCE_MS);
	if (syncsub_writers_try_lock_exclusive(replay->patience_ms))
	{
		replay->held_in = GetTopFullTransactionId();
		replay->held_since = GetCurrentTimestamp();
		return true;
	}
	replay->patience_ms += Min(replay->patience_ms / 4, MAX_PATIENCE_STEP_MS);
	return false;
}

static SyncsubBacklog
fetch_misses(SyncsubReplay *replay, SyncsubSubscription *subscription,
			 const SyncsubCheckpoint *progress, int64 head)
{
	SyncsubBacklog backlog;

	if (!replay->out_of_order &&
		(!replay->order_checked || subscription->state == SYNCSUB_RUNNING))
		syncsub_backlog_check_order(subscription, subscription->async ?
													  progress->checkpoint :
													  PG_INT64_MAX);
	replay->order_checked = true;
	if (subscription->exclusive && !subscription->async)
		syncsub_exclusive_lock(subscription);

	backlog = syncsub_backlog_from_misses(subscription, replay->checkpoint,
										  head, replay->batch_size);
	replay->done += backlog.batch.count;
	replay->total = Max(replay->total, replay->done);
	return backlog;
}

static SyncsubBacklog
fetch_feed(SyncsubReplay *replay, const SyncsubSubscription *subscription,
		   const SyncsubCheckpoint *progress, int64 head)
{
	SyncsubBacklog backlog = syncsub_backlog_from_feed(
		subscription, progress->checkpoint, head, replay->batch_size);

	if (replay->kind == SYNCSUB_REBUILD)
	{
		syncsub_misses_drop_range(subscription->number, progress->checkpoint,
								  backlog.position);
		replay->done = backlog.position;
		replay->total = Max(head, replay->done);
	}
	return backlog;
}

/*
 * This comes before the last batch, so that what that appends is delivered
 * live.
 */
static void
set_running(const SyncsubSubscription *subscription)
{
	syncsub_set_state(subscription->number, SYNCSUB_RUNNING);
	syncsub_misses_purge_forgotten(subscription->number);
	if (subscription->async)
		syncsub_worker_request();
}

static void
deliver_batch(SyncsubReplay *replay, SyncsubSubscription *subscription,
			  const SyncsubBacklog *backlog)
{
	TimestampTz before = GetCurrentTimestamp();
	SyncsubBatch batch = backlog->batch;
	int least = subscription->handler.takes_array ? ARRAY_BATCH_SIZE : 1;
	TimestampTz now;
	int64 in_time;

	replay->attempted = backlog->batch.count;
	replay->handler = &subscription->handler;
	replay->first_attempted = batch.count > 0 ?
								  DatumGetInt64(
									  batch.events[0].values[EVENT_POSITION]) :
								  0;
	if (batch.count > 0 && replay->first_attempted == replay->skip_position)
	{
		SyncsubMisses misses = {.open = false};

		syncsub_miss(&misses, subscription, batch.events++, "failed",
					 replay->skip_error);
		syncsub_misses_end(&misses);
		batch.count--;
	}
	syncsub_deliver_stored(subscription, &batch, replay->kind);
	now = GetCurrentTimestamp();
	in_time = (int64) replay->attempted * BATCH_MS * 1000 /
			  Max(now - before, 1);

	if (in_time < replay->attempted)
		replay->batch_size = (int) Max(in_time, Min(least, replay->batch_size));
	else if (replay->attempted == replay->batch_size)
		replay->batch_size = (int) Min(
			in_time, Min(replay->batch_size * MAX_GROWTH, MAX_BATCH_SIZE));
	replay->rate = (int64) ((double) (replay->done - replay->done_at_start) *
							USECS_PER_SEC /
							(double) Max(now - replay->started_at, 1));
}

SyncsubStep
syncsub_replay_step(SyncsubReplay *replay)
{
	bool catching_up = replay->kind == SYNCSUB_CATCH_UP;
	SyncsubCheckpoint progress;
	SyncsubSubscription *subscription = claim(replay, &progress);
	SyncsubBacklog backlog;
	bool finishing;
	int64 head;

	replay->attempted = 0;
	replay->handler = NULL;
	if (subscription == NULL)
		return SYNCSUB_STEP_BUSY;
	if (progress.reset_name)
	{
		syncsub_call_reset(progress.reset_schema, progress.reset_name);
		syncsub_checkpoint_rewind(subscription->number, NULL, NULL);
		return SYNCSUB_STEP_MORE;
	}
	if (replay->started_at == 0)
	{
		replay->started_at = GetCurrentTimestamp();
		replay->done_at_start = catching_up ? 0 : progress.checkpoint;
		replay->batch_size = subscription->handler.takes_array ?
								 ARRAY_BATCH_SIZE :
								 1;
	}

	/* The state that counts is the one after the head is known. */
	finishing = secure_finish(replay, subscription);
	head = finishing && (replay->holds_writers || !subscription->async) ?
			   syncsub_position_last() :
			   syncsub_feed_head();
	head = Max(head, progress.checkpoint);
	subscription = look_up(replay, &progress);
	if (subscription == NULL)
		return SYNCSUB_STEP_BUSY;
	if (catching_up && subscription->state == SYNCSUB_RUNNING && !finishing)
		return SYNCSUB_STEP_AT_HEAD;

	backlog = catching_up ?
				  fetch_misses(replay, subscription, &progress, head) :
				  fetch_feed(replay, subscription, &progress, head);
	finishing &= backlog.complete;
	if (finishing)
		set_running(subscription);
	else if (catching_up && subscription->state == SYNCSUB_RUNNING)
		syncsub_set_state(subscription->number, SYNCSUB_PAUSED);

	deliver_batch(replay, subscription, &backlog);
	syncsub_checkpoint_save(
		subscription->number,
		catching_up ? progress.checkpoint : backlog.position, replay->done,
		finishing ? 0 : replay->total, replay->rate);
	replay->checkpoint = backlog.position;
	replay->near_end = backlog.complete;
	if (finishing)
		return SYNCSUB_STEP_FINISHED;
	if (got_writers(replay) &&
		!TimestampDifferenceExceeds(replay->held_since, GetCurrentTimestamp(),
									BATCH_MS))
		return SYNCSUB_STEP_NEARLY;
	return backlog.complete ? SYNCSUB_STEP_AT_HEAD : SYNCSUB_STEP_MORE;
}
