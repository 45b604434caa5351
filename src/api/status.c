/*-------------------------------------------------------------------------
 *
 * status.c
 *	  The functions that tell how subscriptions are doing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "api/arguments.h"
#include "store/feed.h"
#include "delivery/queue.h"
#include "pg/lock.h"
#include "pg/sleep.h"
#include "store/replica.h"
#include "subscription/checkpoint.h"
#include "subscription/catalog.h"
#include "subscription/worker_start.h"

static bool
has_reached(const char *id, int64 position)
{
	SyncsubCache *cache = syncsub_cache();
	ListCell *cell;

	foreach(cell, cache->all)
	{
		SyncsubSubscription *subscription = lfirst(cell);

		if (strcmp(subscription->id, id) != 0)
			continue;
		if (subscription->state == SYNCSUB_RUNNING &&
			(!subscription->async ||
			 syncsub_checkpoint_latest(subscription->number) >= position))
			return true;
		if (cache->background != NIL)
			syncsub_worker_request();
		return false;
	}
	syncsub_refuse_unknown_subscription(id);
	pg_unreachable();
}

PG_FUNCTION_INFO_V1(syncsub_wait);
Datum
syncsub_wait(PG_FUNCTION_ARGS)
{
	char *id = text_to_cstring(syncsub_arg_name(fcinfo, 0, "id"));
	int64 position = syncsub_arg_count(fcinfo, 1, "global_position", -1);
	TimestampTz deadline = syncsub_arg_deadline(fcinfo, 2, "timeout");
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub wait", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool reached;

	syncsub_refuse_on_replica("syncsub_wait()");
	if (position < 0)
		position = syncsub_feed_head();
	while (!(reached = has_reached(id, position)) &&
		   syncsub_sleep_before(deadline))
		MemoryContextReset(context);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	PG_RETURN_BOOL(reached);
}

PG_FUNCTION_INFO_V1(syncsub_replaying);
Datum
syncsub_replaying(PG_FUNCTION_ARGS)
{
	SyncsubDeliveryKind kind = syncsub_queue_running_kind();

	PG_RETURN_BOOL(kind == SYNCSUB_CATCH_UP || kind == SYNCSUB_REBUILD);
}

PG_FUNCTION_INFO_V1(syncsub_is_attended);
Datum
syncsub_is_attended(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(PG_ARGISNULL(0) ? syncsub_worker_is_running() :
									 syncsub_lock_is_taken(SYNCSUB_LOCK_REPLAY,
														   PG_GETARG_INT64(0)));
}

PG_FUNCTION_INFO_V1(syncsub_check_handler);
Datum
syncsub_check_handler(PG_FUNCTION_ARGS)
{
	SyncsubHandler handler = {
		.schema = text_to_cstring(
			syncsub_arg_name(fcinfo, 0, "handler_schema")),
		.name = text_to_cstring(syncsub_arg_name(fcinfo, 1, "handler_name")),
		.takes_array = DatumGetBool(syncsub_arg(fcinfo, 2, "takes_array"))};
	const char *problem = syncsub_handler_problem(&handler);

	if (problem == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem));
}
