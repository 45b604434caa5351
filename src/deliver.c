/*-------------------------------------------------------------------------
 *
 * deliver.c
 *	  Calling the handlers that have something due.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "deliver.h"
#include "flight.h"

/* What an error is said to have happened in. */
typedef struct Handling
{
	const char *id;
	const Datum *rows;
	int count;
} Handling;

static void
describe_handling(void *arg)
{
	const Handling *handling = arg;
	SyncsubEvent first;

	syncsub_event_from_row(&first,
						   (SyncsubRow) DatumGetPointer(handling->rows[0]));
	if (handling->count == 1)
		errcontext("subscription \"%s\" handling %s", handling->id,
				   syncsub_describe_event(&first));
	else
		errcontext("subscription \"%s\" handling %d events, from %s",
				   handling->id, handling->count,
				   syncsub_describe_event(&first));
}

/* Drops the rows that the filter does not match. */
static void
apply_filter(SyncsubDelivery *delivery, Handling *handling)
{
	int kept = 0;

	for (int i = 0; i < delivery->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		handling->rows = &delivery->rows[i];
		if (syncsub_subscription_accepts(
				delivery->subscription,
				(SyncsubRow) DatumGetPointer(delivery->rows[i])))
			delivery->rows[kept++] = delivery->rows[i];
	}
	handling->rows = delivery->rows;
	delivery->count = kept;
}

static void
call_handler(const SyncsubDelivery *delivery, SyncsubIdentity *writer)
{
	SyncsubHandler *handler = &delivery->subscription->handler;
	const char *problem = syncsub_handler_problem(handler);
	Datum array;

	if (problem)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" cannot run: %s",
				   delivery->subscription->id, problem),
			errhint(
				"Restore the handler, or name another with syncsub_subscribe(..., replace => true)."));

	if (!handler->takes_array)
	{
		syncsub_handler_call(handler, delivery->rows[0], writer);
		return;
	}
	array = syncsub_row_array(delivery->rows, delivery->count);
	syncsub_handler_call(handler, array, writer);
	pfree(DatumGetPointer(array));
}

static void
deliver(SyncsubDelivery *delivery, SyncsubIdentity *writer)
{
	Handling handling = {delivery->subscription->id, delivery->rows, 1};
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = describe_handling,
									.arg = &handling};

	error_context_stack = &context;
	apply_filter(delivery, &handling);
	if (delivery->count > 0)
	{
		handling.count = delivery->count;
		call_handler(delivery, writer);
	}
	error_context_stack = context.previous;
}

void
syncsub_deliver_due(void)
{
	SyncsubIdentity writer = {0};
	SyncsubDelivery delivery;

	while (syncsub_flight_take(&delivery))
	{
		deliver(&delivery, &writer);
		syncsub_flight_finish(&delivery);
	}
	syncsub_revert(&writer);
}
