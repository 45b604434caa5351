/*-------------------------------------------------------------------------
 *
 * batch.c
 *	  Delivering one batch of stored events, and choosing where the next one
 *	  ends.
 *
 * After a failure the worker delivers what comes before the event at fault.  If
 * the handler raised, that event is known.  If a deferred constraint failed, it
 * is found by halving the batch: first between writes, and then within the
 * write that is left.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"

#include "delivery/deliver.h"
#include "pg/lock.h"
#include "replay/batch.h"
#include "subscription/misses.h"

#define MAX_GROWTH 4
#define MAX_BATCH_SIZE 10000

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
}

SyncsubCut
syncsub_batch_cut(const SyncsubBatcher *batcher)
{
	int64 size = Max(batcher->size, 1);

	if (batcher->violated_after > 0)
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
	return (SyncsubCut){(int) Min(size, MAX_BATCH_SIZE), batcher->split_writes,
						batcher->stop_before};
}

static void
adapt_size(SyncsubBatcher *batcher, int count, int64 microseconds)
{
	int64 in_time = (int64) count * SYNCSUB_BATCH_MS * 1000 /
					Max(microseconds, 1);

	if (batcher->violated_after > 0 || batcher->suspect_up_to > 0)
		return;
	if (in_time < count)
		batcher->size = (int) Min(Max(in_time, 1), batcher->size);
	else if (count >= batcher->size)
		batcher->size = (int) Min(
			in_time, Min(batcher->size * MAX_GROWTH, MAX_BATCH_SIZE));
}

/*
 * Records the first event as failed, or for an array handler the first write.
 */
static void
skip_first(SyncsubStored *stored, const char *error)
{
	const SyncsubEvent *first = stored->batch.events;

	do
	{
		SyncsubMisses misses;

		syncsub_misses_begin(&misses, stored->repeated && *stored->repeated++);
		syncsub_miss(&misses, stored->subscription, stored->batch.events++,
					 "failed", error);
		syncsub_misses_end(&misses);
	} while (--stored->batch.count > 0 &&
			 stored->subscription->handler.takes_array &&
			 syncsub_same_write(first, stored->batch.events));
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
	if (count == 0)
		return;
	batcher->size = Max(batcher->size, 1);
	if (batcher->count == 0)
	{
		batcher->first_count = count;
		batcher->first_position = syncsub_event_position(backlog->batch.events);
		batcher->first_end = backlog->position;
		if (batcher->first_position == batcher->skip_position)
			skip_first(&stored, batcher->skip_error);
	}
	batcher->count += count;

	/* These two locks let syncsub_status show a handler that takes long. */
	syncsub_lock(SYNCSUB_LOCK_BATCH, subscription->number, ShareLock);
	syncsub_lock(SYNCSUB_LOCK_SINCE, started_at, ShareLock);
	syncsub_deliver_stored(&stored);
	syncsub_unlock(SYNCSUB_LOCK_SINCE, started_at, ShareLock);
	syncsub_unlock(SYNCSUB_LOCK_BATCH, subscription->number, ShareLock);
	adapt_size(batcher, count, GetCurrentTimestamp() - started_at);
}

static void
end_search(SyncsubBatcher *batcher)
{
	batcher->suspect_up_to = 0;
	batcher->split_writes = false;
}

void
syncsub_batch_committed(SyncsubBatcher *batcher)
{
	batcher->stop_before = 0;
	if (batcher->count == 0 || batcher->first_end >= batcher->suspect_up_to ||
		batcher->skip_position > 0)
		end_search(batcher);
	batcher->skip_position = 0;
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

static bool
work_around_violation(SyncsubBatcher *batcher,
					  const SyncsubSubscription *subscription,
					  const ErrorData *error)
{
	if (halve(batcher, subscription))
		return true;
	if (batcher->stop_before > 0)
	{
		/* The true cause is the handler's error, so run into that again. */
		batcher->cannot_stop_before = batcher->stop_before;
		batcher->stop_before = 0;
		end_search(batcher);
		return true;
	}
	if (!subscription->skips ||
		batcher->skip_position == batcher->first_position)
		return false;

	/* The handler's subtransaction is over when a deferred constraint fails. */
	batcher->skip_position = batcher->first_position;
	strlcpy(batcher->skip_error, error->message,
			pg_mbcliplen(error->message, (int) strlen(error->message),
						 sizeof(batcher->skip_error) - 1) +
				1);
	return true;
}

bool
syncsub_batch_work_around(SyncsubBatcher *batcher,
						  const SyncsubSubscription *subscription,
						  const ErrorData *error)
{
	int64 failed_at = batcher->failed_at;

	if (failed_at == 0)
		return batcher->violated_after > 0 && !syncsub_asks_for_retry(error) &&
			   work_around_violation(batcher, subscription, error);
	if (failed_at == batcher->first_position ||
		failed_at == batcher->cannot_stop_before)
		return false;

	/* After a wait for a lock, the other subscriptions go first. */
	batcher->stop_before = failed_at;
	return error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE;
}

int64
syncsub_batch_failed_position(const SyncsubBatcher *batcher)
{
	if (batcher->failed_at > 0)
		return batcher->failed_at;
	return batcher->violated_after > 0 ? batcher->first_position : 0;
}
