/*-------------------------------------------------------------------------
 *
 * plan.h
 *	  Finding out what a worker is to do next.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WORKER_PLAN_H
#define SYNCSUB_WORKER_PLAN_H

#include "pool/seat.h"
#include "worker/job.h"

typedef struct SyncsubPlan
{
	bool has_subscriptions;
	int64 head;
	SyncsubTask task; /* its subscription is NULL if there is none */

	/*
	 * Timers are to be fired instead of a task, under a claim on this
	 * partition.
	 */
	bool fires_timers;
	int timer_partition;
	text *held; /* the stream to wait for, if any */

	TimestampTz due_at; /* of whatever else there is to do */
} SyncsubPlan;

/*
 * Looks at the database, in a transaction of its own.  The cache must be
 * pinned.
 */
extern SyncsubPlan syncsub_plan(const SyncsubCall *call);

#endif /* SYNCSUB_WORKER_PLAN_H */
