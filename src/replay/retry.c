/*-------------------------------------------------------------------------
 *
 * retry.c
 *	  Delivering the events of streams that were held up.
 *
 * A due miss only names a stream.  Delivery always starts with that stream's
 * first miss, and stops at one that is not ready, so the order does not depend
 * on which of them is due.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "pool/seat.h"
#include "replay/async.h"
#include "replay/retry.h"
#include "replay/sieve.h"

/*
 * Moves to the next due miss that the checkpoint has passed, and returns its
 * partition.  At the end it returns -1, and sets *next_at if more are to come.
 */
static int
next_due(SyncsubScan *scan, const SyncsubPartitions *partitions, int *rows_read,
		 TimestampTz *next_at)
{
	while ((*rows_read)++ < SYNCSUB_MAX_BATCH_SIZE &&
		   syncsub_scan_next(scan, ForwardScanDirection))
	{
		TimestampTz at = syncsub_scan_int(scan, MISS_RETRY_AT);
		int partition;

		if (!syncsub_hold_is_due(scan))
		{
			*next_at = at;
			break;
		}

		/* Whoever is forgetting a miss calls a worker afterwards. */
		if (slot_attisnull(scan->slot, MISS_HOLDS + 1) ||
			syncsub_scan_is_busy(scan))
			continue;
		partition = syncsub_partition_of(
			DatumGetTextPP(syncsub_scan_value(scan, MISS_HOLDS)),
			partitions->count);
		if (syncsub_scan_int(scan, MISS_POSITION) <=
			partitions->checkpoints[partition])
			return partition;
	}
	return -1;
}

void
syncsub_retries_find(SyncsubRetries *retries, int64 subscription,
					 const SyncsubPartitions *partitions)
{
	int left = Max(partitions->count, 1);
	int rows_read = 0;
	SyncsubScan scan;
	int partition;

	*retries = (SyncsubRetries){.next_at = DT_NOEND};
	syncsub_holds_scan_retries(&scan, subscription,
							   SYNCSUB_TRANSACTION_SNAPSHOT);
	while (left > 0 && (partition = next_due(&scan, partitions, &rows_read,
											 &retries->next_at)) >= 0)
	{
		if (left == Max(partitions->count, 1))
			retries->first = partition;
		left -= !retries->due[partition];
		retries->due[partition] = true;
	}
	syncsub_scan_end_and_unlock(&scan, AccessShareLock);
}

static bool
is_retrying(SyncsubScan *miss)
{
	return syncsub_text_is(syncsub_scan_value(miss, MISS_REASON), "retrying");
}

static void
collect_stream(SyncsubDueStreams *retry, const text *stream)
{
	bool after_retrying = false;
	const SyncsubSubscription *subscription = retry->collector.subscription;

	syncsub_holds_seek(&retry->holds, subscription->number, stream);
	for (;;)
	{
		SyncsubHoldKind kind = syncsub_holds_next(&retry->holds, subscription);
		int64 position;

		if (kind == SYNCSUB_HOLD_VOID)
			continue;
		if (kind != SYNCSUB_HOLD_READY)
			return;
		position = syncsub_scan_int(&retry->holds, MISS_POSITION);
		if (position > retry->checkpoint)
			return;

		/* A consumer gets an event that may have failed on its own. */
		if (subscription->pull && retry->taken.count > 0 &&
			(after_retrying || is_retrying(&retry->holds)))
			return;
		after_retrying = is_retrying(&retry->holds);
		if (syncsub_scan_find(&retry->events, position))
		{
			retry->full = syncsub_collector_ends_before(&retry->collector,
														&retry->events);
			if (retry->full)
				return;
			if (syncsub_collector_wants_type(&retry->collector, &retry->events))
				(void) syncsub_collector_add(&retry->collector, &retry->events,
											 false);
		}
		syncsub_positions_add(&retry->taken, position);
	}
}

void
syncsub_collect_due_streams(SyncsubDueStreams *retry,
							const SyncsubSubscription *subscription,
							const SyncsubPartitions *partitions, int partition,
							SyncsubCut cut)
{
	HTAB *seen = syncsub_text_table("syncsub due streams", sizeof(text *));
	int rows_read = 0;
	TimestampTz next_at;
	SyncsubScan due;
	int found_in;

	*retry = (SyncsubDueStreams){
		.collector = syncsub_collector_start(subscription, cut),
		.checkpoint = partitions->checkpoints[partition]};
	syncsub_misses_lock_table();
	syncsub_holds_scan_retries(&due, subscription->number,
							   SYNCSUB_TRANSACTION_SNAPSHOT);
	syncsub_holds_scan(&retry->holds, SYNCSUB_TRANSACTION_SNAPSHOT);
	syncsub_scan_begin(&retry->events, SYNCSUB_EVENTS_BY_POSITION,
					   AccessShareLock, SYNCSUB_TRANSACTION_SNAPSHOT);
	while (!retry->full &&
		   (found_in = next_due(&due, partitions, &rows_read, &next_at)) >= 0)
	{
		text *stream;
		bool found;

		if (found_in != partition)
			continue;
		syncsub_positions_add(&retry->due,
							  syncsub_scan_int(&due, MISS_POSITION));
		stream = DatumGetTextPCopy(syncsub_scan_value(&due, MISS_HOLDS));
		(void) hash_search(seen, &stream, HASH_ENTER, &found);
		if (found)
			continue;
		retry->streams = lappend(retry->streams, stream);
		collect_stream(retry, stream);
		retry->full |= subscription->pull && retry->taken.count > 0;
	}
	syncsub_scan_end(&retry->events);
	syncsub_scan_end(&retry->holds);
	syncsub_scan_end(&due);
}

SyncsubStep
syncsub_retry_step(SyncsubRun *run, int partition)
{
	SyncsubPartitions partitions;
	int64 head;
	SyncsubSubscription *subscription = syncsub_async_lock(run, partition,
														   &partitions, &head);
	SyncsubBacklog backlog;
	SyncsubDueStreams retry;

	if (subscription == NULL ||
		(partition == SYNCSUB_WHOLE) != (partitions.count == 0))
		return SYNCSUB_STEP_BUSY;
	syncsub_collect_due_streams(&retry, subscription, &partitions,
								Max(partition, 0),
								syncsub_batch_cut(&run->batcher));

	backlog = syncsub_backlog_from_collected(&retry.collector, &retry.taken);
	syncsub_batch_deliver(&run->batcher, subscription, &backlog, SYNCSUB_ASYNC);

	/*
	 * The rest of a write is due before all else, and other streams take turns.
	 */
	syncsub_holds_settle(subscription, syncsub_positions_array(&retry.due));
	if (backlog.unfinished)
		syncsub_holds_wake(subscription, list_make1(llast(retry.streams)), 1);
	syncsub_holds_wake(subscription, retry.streams, GetCurrentTimestamp());
	syncsub_async_touch(run->subscription, partition);
	return retry.full ? SYNCSUB_STEP_MORE : SYNCSUB_STEP_FINISHED;
}
