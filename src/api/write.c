/*-------------------------------------------------------------------------
 *
 * write.c
 *	  The SQL functions that append events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"

#include "api/arguments.h"
#include "delivery/callback.h"
#include "event/parse.h"
#include "pg/contract.h"
#include "pg/memory.h"
#include "store/position.h"
#include "store/replica.h"
#include "write/best_effort.h"
#include "write/decide.h"
#include "write/last_position.h"

/* All that the call allocates is freed, even before the statement ends. */
static MemoryContext
enter_call(const char *name)
{
	PreventCommandIfReadOnly(name);
	return MemoryContextSwitchTo(syncsub_borrow_context());
}

static void
leave_call(MemoryContext caller)
{
	syncsub_return_context(MemoryContextSwitchTo(caller));
}

static SyncsubBatch
arg_events(FunctionCallInfo fcinfo, int n)
{
	return syncsub_parse_events(
		DatumGetJsonbP(syncsub_arg(fcinfo, n, "events")));
}

static Oid
arg_side_effect(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? InvalidOid :
							 syncsub_check_side_effect(PG_GETARG_OID(n));
}

static void
require_autocommit(FunctionCallInfo fcinfo)
{
	if (!syncsub_call_may_commit(fcinfo))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("a best-effort write cannot run inside a transaction block"),
			errdetail("It commits the events before it calls their handlers."),
			errhint(
				"Call it in autocommit mode, and outside any function or block with an EXCEPTION clause."));
}

/* Unpacks (stream_id, events, expected_version [, side_effect]). */
static void
unpack_stream_write(FunctionCallInfo fcinfo, SyncsubWrite *write,
					SyncsubRoute route)
{
	SyncsubAppend *append = &write->append;
	bool streamless = route == SYNCSUB_IMPORT && PG_ARGISNULL(0);
	text *stream_id = streamless ? NULL :
								   syncsub_arg_name(fcinfo, 0, "stream_id");

	write->route = route;
	syncsub_append_init(append, stream_id);
	syncsub_append_set_events(append, arg_events(fcinfo, 1));
	append->expected_version = syncsub_arg_count(fcinfo, 2, "expected_version",
												 SYNCSUB_ANY_VERSION);
	write->side_effect = route == SYNCSUB_IMPORT ? InvalidOid :
												   arg_side_effect(fcinfo, 3);
	if (streamless && append->expected_version != SYNCSUB_ANY_VERSION)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("expected_version needs a stream_id"));
}

/* Unpacks (events, fail_if_match, after_position, side_effect). */
static void
unpack_boundary_write(FunctionCallInfo fcinfo, SyncsubWrite *write,
					  SyncsubRoute route)
{
	SyncsubAppend *append = &write->append;

	write->route = route;
	syncsub_append_init(append, NULL);
	syncsub_append_set_events(append, arg_events(fcinfo, 0));
	if (append->batch.count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("events must not be an empty array"));
	if (!PG_ARGISNULL(1))
		append->fail_if_match = syncsub_parse_query(PG_GETARG_JSONB_P(1),
													"fail_if_match");
	append->after_position = syncsub_arg_count(fcinfo, 2, "after_position", 0);
	write->side_effect = arg_side_effect(fcinfo, 3);
}

/* Unpacks (..., decider, command, command_id), and prepares the result. */
static SyncsubCommand
unpack_command(FunctionCallInfo fcinfo)
{
	SyncsubCommand command = {.sink = syncsub_return_event, .sink_arg = fcinfo};

	syncsub_require_reader();
	command.decider = syncsub_check_decider(
		DatumGetObjectId(syncsub_arg(fcinfo, 1, "decider")));
	command.command = DatumGetJsonbP(syncsub_arg(fcinfo, 2, "command"));
	command.id = PG_ARGISNULL(3) ? NULL :
								   syncsub_arg_name(fcinfo, 3, "command_id");
	syncsub_begin_events_result(fcinfo);
	return command;
}

/* Makes the result of a procedure that has one INOUT parameter. */
static Datum
output_parameter(FunctionCallInfo fcinfo, int64 value)
{
	Datum datum = Int64GetDatum(value);
	bool isnull = false;
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(desc), &datum, &isnull));
}

PG_FUNCTION_INFO_V1(syncsub_execute);
Datum
syncsub_execute(PG_FUNCTION_ARGS)
{
	MemoryContext caller = enter_call("syncsub_execute()");
	SyncsubWrite write;

	unpack_stream_write(fcinfo, &write, SYNCSUB_ATOMIC);
	syncsub_write(&write);
	leave_call(caller);
	PG_RETURN_INT64(write.append.version);
}

PG_FUNCTION_INFO_V1(syncsub_import);
Datum
syncsub_import(PG_FUNCTION_ARGS)
{
	MemoryContext caller = enter_call("syncsub_import()");
	SyncsubWrite write;

	unpack_stream_write(fcinfo, &write, SYNCSUB_IMPORT);
	syncsub_write(&write);
	leave_call(caller);
	PG_RETURN_INT64(PG_ARGISNULL(0) ? write.append.position :
									  write.append.version);
}

PG_FUNCTION_INFO_V1(syncsub_execute_best_effort);
Datum
syncsub_execute_best_effort(PG_FUNCTION_ARGS)
{
	MemoryContext caller = enter_call("syncsub_execute_best_effort()");
	SyncsubWrite write;

	unpack_stream_write(fcinfo, &write, SYNCSUB_BEST_EFFORT);
	require_autocommit(fcinfo);
	syncsub_write_best_effort(&write);
	leave_call(caller);
	return output_parameter(fcinfo, write.append.version);
}

PG_FUNCTION_INFO_V1(syncsub_dcb_execute);
Datum
syncsub_dcb_execute(PG_FUNCTION_ARGS)
{
	MemoryContext caller = enter_call("syncsub_dcb_execute()");
	SyncsubWrite write;

	unpack_boundary_write(fcinfo, &write, SYNCSUB_ATOMIC);
	syncsub_write(&write);
	leave_call(caller);
	PG_RETURN_INT64(write.append.position);
}

PG_FUNCTION_INFO_V1(syncsub_dcb_execute_best_effort);
Datum
syncsub_dcb_execute_best_effort(PG_FUNCTION_ARGS)
{
	MemoryContext caller = enter_call("syncsub_dcb_execute_best_effort()");
	SyncsubWrite write;

	unpack_boundary_write(fcinfo, &write, SYNCSUB_BEST_EFFORT);
	require_autocommit(fcinfo);
	syncsub_write_best_effort(&write);
	leave_call(caller);
	return output_parameter(fcinfo, write.append.position);
}

PG_FUNCTION_INFO_V1(syncsub_decide);
Datum
syncsub_decide(PG_FUNCTION_ARGS)
{
	MemoryContext caller = enter_call("syncsub_decide()");
	SyncsubCommand command = unpack_command(fcinfo);

	command.stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");
	command.after_version = syncsub_arg_count(fcinfo, 4, "after_version", 0);
	command.side_effect = arg_side_effect(fcinfo, 5);
	syncsub_run_command(&command);
	leave_call(caller);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(syncsub_dcb_decide);
Datum
syncsub_dcb_decide(PG_FUNCTION_ARGS)
{
	MemoryContext caller = enter_call("syncsub_dcb_decide()");
	SyncsubCommand command = unpack_command(fcinfo);

	command.query = DatumGetJsonbP(syncsub_arg(fcinfo, 0, "query"));
	command.side_effect = arg_side_effect(fcinfo, 4);
	syncsub_run_command(&command);
	leave_call(caller);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(syncsub_last_position);
Datum
syncsub_last_position(PG_FUNCTION_ARGS)
{
	int64 position = syncsub_last_position_get();

	(void) syncsub_extension(); /* checks the extension's version */
	if (position == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(position);
}

/*
 * This serves tools/migrate-message-db.sql, which keeps the old store's
 * positions.
 */
PG_FUNCTION_INFO_V1(syncsub_skip_positions);
Datum
syncsub_skip_positions(PG_FUNCTION_ARGS)
{
	int64 up_to = syncsub_arg_count(fcinfo, 0, "up_to", 0);

	PreventCommandIfReadOnly("syncsub_skip_positions()");
	syncsub_refuse_on_replica("writing");
	if (up_to > SYNCSUB_MAX_SKIPPED_POSITION)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("up_to must not be above %lld",
					   (long long) SYNCSUB_MAX_SKIPPED_POSITION));
	syncsub_sequence_reach(SYNCSUB_POSITIONS, up_to);
	PG_RETURN_VOID();
}
