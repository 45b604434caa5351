/*-------------------------------------------------------------------------
 *
 * batch.c
 *	  Delivering one batch of stored events, and choosing where the next one
 *	  ends.
 *
 * If the handler raises, the event at fault is known.  If a deferred constraint
 * fails, a worker finds it by halving the batch: first between writes, and then
 * within the write that is left.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"

#include "delivery/deliver.h"
#include "pg/lock.h"
#include "replay/batch.h"

#define MAX_GROWTH 4

/*
 * A partition's batch updates the same few rows again and again, and the old
 * versions can go only when the batches beside it have ended.
 */
#define PARTITION_BATCH_MS 8

/*
 * Partitions whose batches share rows deadlock less while the batches are
 * small.
 */
#define STEADY_AFTER_DEADLOCK 100

/*
 * Each batch that is added to satisfy a constraint is this fraction of those
 * before.
 */
#define EXTENSION_DIVISOR 8
#define SINGLE_STEPS 256

void
syncsub_batch_begin_transaction(SyncsubBatcher *batcher)
{
	batcher->count = batcher->violated_after = batcher->failed_at = 0;
	batcher->unfinished = false;
}

SyncsubCut
syncsub_batch_cut(const SyncsubBatcher *batcher)
{
	int64 size = Max(batcher->size, 1);

	if (batcher->unfinished)
		size = 1;
	else if (batcher->violated_after > 0)
	{
		int64 added = batcher->count - batcher->violated_after;

		/*
		 * In a search, a longer step could pass from the needed event on to a
		 * bad one.
		 */
		size = batcher->suspect_up_to > 0 && added < SINGLE_STEPS ?
				   1 :
				   1 + added / EXTENSION_DIVISOR;
	}
	return (SyncsubCut){(int) Min(size, SYNCSUB_MAX_BATCH_SIZE),
						batcher->split_writes, batcher->stop_before};
}

static void
adapt_size(SyncsubBatcher *batcher, int count, int64 microseconds,
		   int wanted_ms)
{
	int64 in_time = (int64) count * wanted_ms * 1000 / Max(microseconds, 1);

	if (batcher->violated_after > 0 || batcher->suspect_up_to > 0)
		return;
	if (in_time < count)
		batcher->size = (int) Min(Max(in_time, 1), batcher->size);
	else if (batcher->steady > 0)
		batcher->steady--;
	else if (count >= batcher->size)
		batcher->size = (int) Min(
			in_time, Min(batcher->size * MAX_GROWTH, SYNCSUB_MAX_BATCH_SIZE));
}

void
syncsub_batch_deliver(SyncsubBatcher *batcher,
					  SyncsubSubscription *subscription,
					  const SyncsubBacklog *backlog, SyncsubDeliveryKind kind)
{
	SyncsubStored stored = {subscription, backlog->batch, kind,
							backlog->repeated, &batcher->failed_at};
	int count = backlog->batch.count;
	TimestampTz started_at = GetCurrentTimestamp();

	Assert(!IsolationUsesXactSnapshot());
	batcher->unfinished = backlog->unfinished;
	if (count == 0)
		return;
	batcher->size = Max(batcher->size, 1);
	if (batcher->count == 0)
	{
		batcher->first_count = count;
		batcher->first_position = syncsub_event_position(backlog->batch.events);
		batcher->first_end = backlog->position;
	}
	batcher->count += count;

	/* These two locks let syncsub_status show a handler that takes long. */
	syncsub_lock(SYNCSUB_LOCK_BATCH, subscription->number, ShareLock);
	syncsub_lock(SYNCSUB_LOCK_SINCE, started_at, ShareLock);
	syncsub_deliver_stored(&stored);
	syncsub_unlock(SYNCSUB_LOCK_SINCE, started_at, ShareLock);
	syncsub_unlock(SYNCSUB_LOCK_BATCH, subscription->number, ShareLock);
	adapt_size(batcher, count, GetCurrentTimestamp() - started_at,
			   subscription->options.partitions > 0 ? PARTITION_BATCH_MS :
													  SYNCSUB_BATCH_MS);
}

static void
end_search(SyncsubBatcher *batcher)
{
	batcher->suspect_up_to = 0;
	batcher->split_writes = false;
}

void
syncsub_batch_start_afresh(SyncsubBatcher *batcher)
{
	batcher->stop_before = 0;
	end_search(batcher);
}

bool
syncsub_batch_committed(SyncsubBatcher *batcher)
{
	if (batcher->count == 0 || batcher->first_end >= batcher->suspect_up_to)
		end_search(batcher);
	return batcher->suspect_up_to > 0;
}

/* Plans a finer search after a violation.  Returns false if there is none. */
static bool
halve(SyncsubBatcher *batcher, const SyncsubSubscription *subscription)
{
	int size = Min(batcher->size, batcher->first_count);
	bool was_searching = batcher->suspect_up_to > 0;

	batcher->suspect_up_to = batcher->first_end;
	if (size == 1 && batcher->first_count > 1 &&
		!subscription->handler.takes_array)
	{
		batcher->split_writes = true;
		size = batcher->first_count;
	}
	batcher->size = Max(size / 2, 1);
	return size > 1 || !was_searching;
}

bool
syncsub_batch_failed(SyncsubBatcher *batcher,
					 const SyncsubSubscription *subscription,
					 const ErrorData *error)
{
	if (batcher->failed_at == 0 && batcher->violated_after > 0 &&
		!syncsub_asks_for_retry(error))
		return halve(batcher, subscription);

	/* Each failure wastes the work on the events before it. */
	batcher->size = Max(Min(batcher->size, batcher->first_count) / MAX_GROWTH,
						1);
	if (error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED)
		batcher->steady = STEADY_AFTER_DEADLOCK;
	return false;
}

int64
syncsub_batch_failed_position(const SyncsubBatcher *batcher)
{
	if (batcher->failed_at > 0)
		return batcher->failed_at;
	return batcher->violated_after > 0 ? batcher->first_position : 0;
}
