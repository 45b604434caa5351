/*-------------------------------------------------------------------------
 *
 * retry.h
 *	  Delivering the events of streams that were held up.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_RETRY_H
#define SYNCSUB_REPLAY_RETRY_H

#include "replay/run.h"
#include "subscription/partitions.h"

/* What there is to retry. */
typedef struct SyncsubRetries
{
	bool due[SYNCSUB_MAX_PARTITIONS]; /* in each partition */
	int first; /* the partition with the one that has been due for longest */
	TimestampTz next_at; /* of the first that is not due yet, or DT_NOEND */
} SyncsubRetries;

extern void syncsub_retries_find(SyncsubRetries *retries, int64 subscription,
								 const SyncsubPartitions *partitions);

/* The first events of a partition's due streams. */
typedef struct SyncsubDueStreams
{
	SyncsubCollector collector;
	SyncsubPositionList due; /* the misses that led us to the streams */

	/* Those of the events, and of any that are gone or unwanted. */
	SyncsubPositionList taken;
	List *streams; /* of "text *" */
	bool full;

	/* Private. */
	SyncsubScan holds;
	SyncsubScan events;
	int64 checkpoint;
} SyncsubDueStreams;

/* For a pull subscription, only the last of the streams gives any events. */
extern void syncsub_collect_due_streams(SyncsubDueStreams *retry,
										const SyncsubSubscription *subscription,
										const SyncsubPartitions *partitions,
										int partition, SyncsubCut cut);

/*
 * Delivers a batch from the due streams of a partition, or of SYNCSUB_WHOLE, in
 * the current transaction.
 */
extern SyncsubStep syncsub_retry_step(SyncsubRun *run, int partition);

#endif /* SYNCSUB_REPLAY_RETRY_H */
