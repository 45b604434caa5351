/*-------------------------------------------------------------------------
 *
 * job.h
 *	  A worker's work for one subscription.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WORKER_JOB_H
#define SYNCSUB_WORKER_JOB_H

#include "replay/handover.h"
#include "replay/lookahead.h"

/* This holds only what can be learnt again, such as the size of a batch. */
typedef struct SyncsubJob
{
	SyncsubRun run;		   /* its first field is the hash key */
	TransactionId version; /* of the subscription's row */
	SyncsubLookahead lookahead;
	SyncsubHandover handover;
	List *writers; /* that must end before a rebuild's next step */

	/* When it last moved the checkpoint without a batch. */
	TimestampTz advanced_at;
	TimestampTz not_before;
	int put_off_ms; /* how long it was last left alone */

	/* Microseconds spent on retries, less those on the feed. */
	int64 retry_excess;
} SyncsubJob;

typedef enum SyncsubTaskKind
{
	SYNCSUB_TASK_FEED,
	SYNCSUB_TASK_RETRY,
	SYNCSUB_TASK_REBUILD
} SyncsubTaskKind;

/* One batch to deliver. */
typedef struct SyncsubTask
{
	SyncsubSubscription *subscription;
	SyncsubJob *job;
	SyncsubTaskKind kind;
	int partition; /* or SYNCSUB_WHOLE */
} SyncsubTask;

extern SyncsubJob *syncsub_job_find(const SyncsubSubscription *subscription);

/* Drops the jobs of subscriptions that workers no longer feed. */
extern void syncsub_jobs_prune(void);

/*
 * Carries out a task that has been claimed, in transactions of its own, and
 * records any failure.  Returns whether there was none.  The cache must be
 * pinned.
 */
extern bool syncsub_task_run(const SyncsubTask *task);

#endif /* SYNCSUB_WORKER_JOB_H */
