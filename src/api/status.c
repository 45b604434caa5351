/*-------------------------------------------------------------------------
 *
 * status.c
 *	  The SQL functions that tell how subscriptions are doing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "delivery/queue.h"
#include "pg/extension.h"
#include "pool/announce.h"
#include "pool/request.h"
#include "replay/procedure.h"
#include "store/replica.h"
#include "write/wait.h"

PG_FUNCTION_INFO_V1(syncsub_wait);
Datum
syncsub_wait(PG_FUNCTION_ARGS)
{
	char *id = syncsub_arg_string(fcinfo, 0, "id");
	int64 position = syncsub_arg_count(fcinfo, 1, "global_position",
									   SYNCSUB_WAIT_FOR_ALL);
	TimestampTz deadline = syncsub_arg_deadline(fcinfo, 2, "timeout");

	PG_RETURN_BOOL(syncsub_subscription_wait(id, position, deadline));
}

PG_FUNCTION_INFO_V1(syncsub_replaying);
Datum
syncsub_replaying(PG_FUNCTION_ARGS)
{
	(void) syncsub_extension(); /* checks the extension's version */
	PG_RETURN_BOOL(syncsub_queue_is_repeating());
}

/*
 * The remaining functions serve the view syncsub_status.  Dumps name them in
 * GRANTs, so they must keep their names, and the view can call no others.
 */

PG_FUNCTION_INFO_V1(syncsub_is_attended);
Datum
syncsub_is_attended(PG_FUNCTION_ARGS)
{
	(void) syncsub_extension(); /* checks the extension's version */
	PG_RETURN_BOOL(PG_ARGISNULL(0) ?
					   syncsub_worker_ask() :
					   syncsub_procedure_is_running(PG_GETARG_INT64(0)));
}

PG_FUNCTION_INFO_V1(syncsub_is_origin);
Datum
syncsub_is_origin(PG_FUNCTION_ARGS)
{
	bool is_origin = !syncsub_is_replica();

	syncsub_pool_start();
	if (is_origin)
		syncsub_announce_timers();
	PG_RETURN_BOOL(is_origin);
}

PG_FUNCTION_INFO_V1(syncsub_check_handler);
Datum
syncsub_check_handler(PG_FUNCTION_ARGS)
{
	SyncsubHandler handler = {
		.function.schema = syncsub_arg_string(fcinfo, 0, "handler_schema"),
		.function.name = syncsub_arg_string(fcinfo, 1, "handler_name"),
		.takes_array = DatumGetBool(syncsub_arg(fcinfo, 2, "takes_array"))};
	const char *problem = syncsub_handler_problem(&handler);

	if (problem == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem));
}
