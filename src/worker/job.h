/*-------------------------------------------------------------------------
 *
 * job.h
 *	  The worker's work for one subscription: when it is due, and one step of
 *	  it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WORKER_JOB_H
#define SYNCSUB_WORKER_JOB_H

#include "subscription/subscription.h"

typedef enum SyncsubJobState
{
	SYNCSUB_JOB_IDLE,	 /* it has had every event */
	SYNCSUB_JOB_WAITING, /* for writers to end, or to try again */
	SYNCSUB_JOB_DUE
} SyncsubJobState;

/* Call this in a transaction, with the head and the last position drawn. */
extern SyncsubJobState syncsub_job_state(
	const SyncsubSubscription *subscription, int64 head, int64 last);

/*
 * Takes one step in a transaction of its own, and deals with any failure.
 * Returns whether there is more to do right away.  The cache must be pinned.
 */
extern bool syncsub_job_run(const SyncsubSubscription *subscription);

/* Drops the jobs of subscriptions that the worker no longer feeds. */
extern void syncsub_jobs_prune(void);

#endif /* SYNCSUB_WORKER_JOB_H */
