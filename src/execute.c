/*-------------------------------------------------------------------------
 *
 * execute.c
 *	  The functions that append events that the caller has made.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "argument.h"
#include "besteffort.h"
#include "callback.h"
#include "parse.h"

/* Frees all that the call allocates, even before the statement ends. */
static MemoryContext
enter_call(const char *name)
{
	PreventCommandIfReadOnly(name);
	return MemoryContextSwitchTo(AllocSetContextCreate(
		CurrentMemoryContext, "syncsub call", ALLOCSET_DEFAULT_SIZES));
}

static void
leave_call(MemoryContext caller)
{
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}

/* Unpacks (stream_id, events, expected_version [, side_effect]). */
static void
unpack_stream_write(FunctionCallInfo fcinfo, SyncsubWrite *write,
					SyncsubRoute route)
{
	SyncsubAppend *append = &write->append;
	bool streamless = route == SYNCSUB_IMPORT && PG_ARGISNULL(0);

	write->route = route;
	append->stream_id = streamless ? NULL :
									 syncsub_arg_name(fcinfo, 0, "stream_id");
	append->batch = syncsub_parse_events(
		DatumGetJsonbP(syncsub_arg(fcinfo, 1, "events")));
	append->expected_version = syncsub_arg_count(fcinfo, 2, "expected_version",
												 SYNCSUB_ANY_VERSION);
	write->side_effect = route == SYNCSUB_IMPORT ?
							 InvalidOid :
							 syncsub_arg_side_effect(fcinfo, 3);
	if (streamless && append->expected_version != SYNCSUB_ANY_VERSION)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("expected_version needs a stream_id"));
}

/* The result of a procedure that has one INOUT parameter. */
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
	syncsub_write_best_effort(fcinfo, &write);
	leave_call(caller);
	return output_parameter(fcinfo, write.append.version);
}
