/*-------------------------------------------------------------------------
 *
 * route.h
 *	  Picking the recipients of newly stored events.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_DELIVERY_ROUTE_H
#define SYNCSUB_DELIVERY_ROUTE_H

#include "subscription/cache.h"

typedef enum SyncsubRoute
{
	SYNCSUB_ATOMIC,		 /* to the queue, for delivery in this transaction */
	SYNCSUB_BEST_EFFORT, /* as pending misses, for delivery after commit */
	SYNCSUB_IMPORT		 /* to nobody */
} SyncsubRoute;

/* A pending miss: an event of the batch that a subscription is to get. */
typedef struct SyncsubPending
{
	SyncsubSubscription *subscription;
	int event;
} SyncsubPending;

/*
 * Queues a call's events for their subscriptions, and records a miss for
 * each that will not get one now.  Needs a queue.  Returns the pending misses.
 */
extern List *syncsub_route(const SyncsubCache *cache, const SyncsubBatch *batch,
						   SyncsubRoute route);

/* Has a worker look at a call's events once its transaction has ended. */
extern void syncsub_route_to_workers(const SyncsubBatch *batch);

#endif /* SYNCSUB_DELIVERY_ROUTE_H */
