/*-------------------------------------------------------------------------
 *
 * timers.c
 *	  The SQL functions of timers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "api/arguments.h"
#include "timer/fast_forward.h"
#include "timer/schedule.h"

PG_FUNCTION_INFO_V1(syncsub_schedule);
Datum
syncsub_schedule(PG_FUNCTION_ARGS)
{
	text *stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");
	text *key = syncsub_arg_name(fcinfo, 1, "key");
	TimestampTz due = DatumGetTimestampTz(syncsub_arg(fcinfo, 2, "due"));

	PreventCommandIfReadOnly("syncsub_schedule()");
	syncsub_timer_schedule(stream_id, key, due,
						   DatumGetJsonbP(syncsub_arg(fcinfo, 3, "events")));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(syncsub_unschedule);
Datum
syncsub_unschedule(PG_FUNCTION_ARGS)
{
	text *stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");

	PreventCommandIfReadOnly("syncsub_unschedule()");
	PG_RETURN_INT64(syncsub_timer_unschedule(
		stream_id,
		PG_ARGISNULL(1) ? NULL : syncsub_arg_name(fcinfo, 1, "key")));
}

PG_FUNCTION_INFO_V1(syncsub_fast_forward);
Datum
syncsub_fast_forward(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("syncsub_fast_forward()");
	PG_RETURN_INT64(syncsub_run_fast_forward(
		DatumGetTimestampTz(syncsub_arg(fcinfo, 0, "until"))));
}
