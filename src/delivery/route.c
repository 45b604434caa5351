/*-------------------------------------------------------------------------
 *
 * route.c
 *	  Picking the recipients of newly stored events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "delivery/queue.h"
#include "delivery/route.h"
#include "pool/request.h"
#include "subscription/misses.h"

typedef struct Router
{
	const SyncsubBatch *batch;
	SyncsubRoute route;
	int event;
	bool queued; /* has the current event been added? */
	List *pending;
	SyncsubMisses misses;
} Router;

static void
refuse_to_miss(const SyncsubSubscription *subscription, SyncsubRoute route)
{
	if (route == SYNCSUB_ATOMIC)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("required subscription \"%s\" is %s", subscription->id,
				   syncsub_state_names[subscription->state]),
			errdetail(
				"Events that it matches cannot be written until it is running."));
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"required subscription \"%s\" must run in the transaction that stores its events",
			subscription->id),
		errdetail("Events that it matches cannot be %s.",
				  route == SYNCSUB_IMPORT ? "imported" :
											"written best-effort"));
}

static void
record_miss(Router *router, SyncsubSubscription *subscription)
{
	const SyncsubEvent *event = &router->batch->events[router->event];

	if (subscription->required)
	{
		if (syncsub_subscription_accepts(subscription, event))
			refuse_to_miss(subscription, router->route);
	}
	else if (router->route == SYNCSUB_IMPORT)
		syncsub_miss(&router->misses, subscription, event, "imported", NULL);
	else if (subscription->state != SYNCSUB_RUNNING)
		syncsub_miss(&router->misses, subscription, event,
					 syncsub_state_names[subscription->state], NULL);
	else if (syncsub_miss(&router->misses, subscription, event, "pending",
						  NULL))
	{
		SyncsubPending *pending = palloc(sizeof(SyncsubPending));

		*pending = (SyncsubPending){subscription, router->event};
		router->pending = lappend(router->pending, pending);
	}
}

static void
route_to(Router *router, List *subscriptions)
{
	ListCell *cell;

	foreach(cell, subscriptions)
	{
		SyncsubSubscription *subscription = lfirst(cell);

		if (router->route != SYNCSUB_ATOMIC ||
			subscription->state != SYNCSUB_RUNNING)
		{
			record_miss(router, subscription);
			continue;
		}
		if (!router->queued)
			syncsub_queue_add_event(&router->batch->events[router->event],
									SYNCSUB_LIVE, false);
		router->queued = true;
		syncsub_queue_add_recipient(subscription);
	}
}

List *
syncsub_route(const SyncsubCache *cache, const SyncsubBatch *batch,
			  SyncsubRoute route)
{
	Router router;

	if (cache->all == NIL)
		return NIL;

	router.batch = batch;
	router.route = route;
	router.pending = NIL;
	syncsub_misses_begin(&router.misses, false);
	for (router.event = 0; router.event < batch->count; router.event++)
	{
		Datum type = batch->events[router.event].values[EVENT_TYPE];

		CHECK_FOR_INTERRUPTS();
		router.queued = false;
		route_to(&router, syncsub_cache_for_type(&cache->sync, type));
		route_to(&router, cache->sync.untyped);
		if (route == SYNCSUB_IMPORT)
		{
			route_to(&router, syncsub_cache_for_type(&cache->async, type));
			route_to(&router, cache->async.untyped);
			route_to(&router, syncsub_cache_for_type(&cache->pull, type));
			route_to(&router, cache->pull.untyped);
		}
	}
	syncsub_misses_end(&router.misses);
	return router.pending;
}

void
syncsub_route_to_workers(const SyncsubBatch *batch)
{
	const SyncsubCache *cache = syncsub_cache();
	int i = batch->count - 1;

	syncsub_pool_start();
	if (cache->background == NIL)
		return;
	while (i >= 0 && cache->async.untyped == NIL &&
		   syncsub_cache_for_type(&cache->async,
								  batch->events[i].values[EVENT_TYPE]) == NIL)
		i--;
	syncsub_worker_request_for_write(
		i < 0 ? 0 : syncsub_event_position(&batch->events[i]));
}
