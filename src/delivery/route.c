/*-------------------------------------------------------------------------
 *
 * route.c
 *	  Picking the recipients of newly stored events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "delivery/route.h"
#include "delivery/queue.h"
#include "subscription/misses.h"

typedef struct Dispatch
{
	const SyncsubBatch *batch;
	SyncsubRoute route;
	int event;
	bool in_flight; /* has the current event been added? */
	List *pending;
	SyncsubMisses misses;
} Dispatch;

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
hold_back(Dispatch *dispatch, SyncsubSubscription *subscription)
{
	const SyncsubEvent *event = &dispatch->batch->events[dispatch->event];

	if (subscription->required)
	{
		if (syncsub_subscription_accepts(subscription, event))
			refuse_to_miss(subscription, dispatch->route);
	}
	else if (dispatch->route == SYNCSUB_IMPORT)
		syncsub_miss(&dispatch->misses, subscription, event, "imported", NULL);
	else if (subscription->state != SYNCSUB_RUNNING)
		syncsub_miss(&dispatch->misses, subscription, event,
					 syncsub_state_names[subscription->state], NULL);
	else if (syncsub_miss(&dispatch->misses, subscription, event, "pending",
						  NULL))
	{
		SyncsubPending *pending = palloc(sizeof(SyncsubPending));

		*pending = (SyncsubPending){subscription, dispatch->event};
		dispatch->pending = lappend(dispatch->pending, pending);
	}
}

static void
address(Dispatch *dispatch, List *subscriptions)
{
	ListCell *cell;

	foreach(cell, subscriptions)
	{
		SyncsubSubscription *subscription = lfirst(cell);

		if (dispatch->route != SYNCSUB_ATOMIC ||
			subscription->state != SYNCSUB_RUNNING)
		{
			hold_back(dispatch, subscription);
			continue;
		}
		if (!dispatch->in_flight)
			syncsub_flight_add_event(&dispatch->batch->events[dispatch->event],
									 SYNCSUB_LIVE);
		dispatch->in_flight = true;
		syncsub_flight_add_recipient(subscription);
	}
}

List *
syncsub_dispatch(const SyncsubRegistry *registry, const SyncsubBatch *batch,
				 SyncsubRoute route)
{
	Dispatch dispatch;

	if (registry->all == NIL)
		return NIL;

	dispatch.batch = batch;
	dispatch.route = route;
	dispatch.pending = NIL;
	dispatch.misses.open = false;
	for (dispatch.event = 0; dispatch.event < batch->count; dispatch.event++)
	{
		CHECK_FOR_INTERRUPTS();
		dispatch.in_flight = false;
		address(
			&dispatch,
			syncsub_registry_for_type(
				registry, batch->events[dispatch.event].values[EVENT_TYPE]));
		address(&dispatch, registry->untyped);
	}
	syncsub_misses_end(&dispatch.misses);
	return dispatch.pending;
}
