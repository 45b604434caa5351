/*-------------------------------------------------------------------------
 *
 * batch.c
 *	  Delivering one batch of stored events, and choosing the size of the next.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "delivery/deliver.h"
#include "replay/batch.h"
#include "subscription/misses.h"

#define MAX_GROWTH 4
#define ARRAY_BATCH_SIZE 1000
#define MAX_BATCH_SIZE 10000

static int
least_size(const SyncsubSubscription *subscription)
{
	return subscription->handler.takes_array ? ARRAY_BATCH_SIZE : 1;
}

int
syncsub_batch_size(SyncsubBatcher *batcher,
				   const SyncsubSubscription *subscription)
{
	if (batcher->size == 0)
		batcher->size = least_size(subscription);
	return batcher->size;
}

static void
adapt_size(SyncsubBatcher *batcher, int least, int64 microseconds)
{
	int64 in_time = (int64) batcher->attempted * SYNCSUB_BATCH_MS * 1000 /
					Max(microseconds, 1);

	if (in_time < batcher->attempted)
		batcher->size = (int) Max(in_time, Min(least, batcher->size));
	else if (batcher->attempted == batcher->size)
		batcher->size = (int) Min(
			in_time, Min(batcher->size * MAX_GROWTH, MAX_BATCH_SIZE));
}

void
syncsub_batch_deliver(SyncsubBatcher *batcher,
					  SyncsubSubscription *subscription, SyncsubBatch batch,
					  SyncsubDeliveryKind kind)
{
	TimestampTz started_at = GetCurrentTimestamp();

	Assert(!IsolationUsesXactSnapshot());
	batcher->attempted = batch.count;
	batcher->first_position = batch.count > 0 ?
								  syncsub_event_position(batch.events) :
								  0;
	if (batch.count > 0 && batcher->first_position == batcher->skip_position)
	{
		SyncsubMisses misses = {.open = false};

		syncsub_miss(&misses, subscription, batch.events++, "failed",
					 batcher->skip_error);
		syncsub_misses_end(&misses);
		batch.count--;
	}
	syncsub_deliver_stored(subscription, &batch, kind);
	adapt_size(batcher, least_size(subscription),
			   GetCurrentTimestamp() - started_at);
}

bool
syncsub_batch_work_around(SyncsubBatcher *batcher,
						  const SyncsubSubscription *subscription,
						  const ErrorData *error, bool at_commit)
{
	int attempted = batcher->attempted;

	/* Close in on the event at fault, so that those before it get through. */
	batcher->attempted = 0;
	batcher->size = Max(attempted / 2, 1);
	if (attempted > 1)
		return error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE;

	/* A deferred constraint fails the commit, which no subtransaction covers. */
	if (!at_commit || !subscription->skips || attempted == 0 ||
		batcher->first_position == batcher->skip_position ||
		syncsub_asks_for_retry(error))
		return false;
	if (batcher->skip_error)
		pfree(batcher->skip_error);
	batcher->skip_error = MemoryContextStrdup(TopMemoryContext, error->message);
	batcher->skip_position = batcher->first_position;
	return true;
}
