/*-------------------------------------------------------------------------
 *
 * pull.c
 *	  The SQL functions of consumers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "pull/finish.h"
#include "pull/receive.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "api/arguments.h"
#include "pg/compat.h"
#include "pg/extension.h"

/* A syncsub_delivery has this many columns before those of its event. */
#define LEADING_COLUMNS 3
#define DELIVERY_COLUMNS (LEADING_COLUMNS + EVENT_NCOLUMNS)

static void
return_delivery(text *receipt, int attempt, bool replaying, SyncsubEvent *event,
				void *arg)
{
	ReturnSetInfo *result = arg;
	Datum values[DELIVERY_COLUMNS] = {PointerGetDatum(receipt),
									  Int32GetDatum(attempt),
									  BoolGetDatum(replaying)};
	bool nulls[DELIVERY_COLUMNS] = {0};

	memcpy(values + LEADING_COLUMNS, event->values, sizeof(event->values));
	memcpy(nulls + LEADING_COLUMNS, event->nulls, sizeof(event->nulls));
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(syncsub_receive);
Datum
syncsub_receive(PG_FUNCTION_ARGS)
{
	SyncsubReceive request = {.sink = return_delivery,
							  .arg = fcinfo->resultinfo};

	PreventCommandIfReadOnly("syncsub_receive()");
	request.id = syncsub_arg_string(fcinfo, 0, "subscription");
	request.max_count = syncsub_arg_count(fcinfo, 1, "max_count", PG_INT64_MAX);
	request.lease_microseconds = syncsub_arg_microseconds(fcinfo, 2, "lease");
	request.deadline = syncsub_arg_deadline(fcinfo, 3, "timeout");
	if (request.max_count == 0 || request.lease_microseconds == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be more than zero",
					   request.max_count == 0 ? "max_count" : "lease"));

	syncsub_require_reader();
	InitMaterializedSRF(fcinfo, 0);
	syncsub_require_shape(SYNCSUB_DELIVERY_TYPE);
	syncsub_pull_receive(&request);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(syncsub_ack);
Datum
syncsub_ack(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("syncsub_ack()");
	syncsub_pull_ack(syncsub_arg_string(fcinfo, 0, "receipt"),
					 syncsub_arg_count(fcinfo, 1, "up_to", SYNCSUB_ACK_ALL));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(syncsub_nack);
Datum
syncsub_nack(PG_FUNCTION_ARGS)
{
	int64 retry_after = PG_ARGISNULL(3) ?
							0 :
							syncsub_arg_microseconds(fcinfo, 3, "retry_after");

	PreventCommandIfReadOnly("syncsub_nack()");
	(void) syncsub_arg(fcinfo, 1, "global_position");
	syncsub_pull_nack(syncsub_arg_string(fcinfo, 0, "receipt"),
					  syncsub_arg_count(fcinfo, 1, "global_position", 0),
					  PG_ARGISNULL(2) ? NULL :
										text_to_cstring(PG_GETARG_TEXT_PP(2)),
					  PG_ARGISNULL(3) ? NULL : &retry_after);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(syncsub_delivered_event);
Datum
syncsub_delivered_event(PG_FUNCTION_ARGS)
{
	HeapTupleHeader row = DatumGetHeapTupleHeader(
		syncsub_arg(fcinfo, 0, "delivery"));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row),
						   .t_data = row};
	Datum values[DELIVERY_COLUMNS];
	bool nulls[DELIVERY_COLUMNS];
	SyncsubEvent event;
	TupleDesc desc;

	syncsub_require_shape(SYNCSUB_DELIVERY_TYPE);
	desc = lookup_rowtype_tupdesc(
		get_rel_type_id(syncsub_extension()->rels[SYNCSUB_DELIVERY_TYPE]), -1);
	heap_deform_tuple(&tuple, desc, values, nulls);
	ReleaseTupleDesc(desc);
	memcpy(event.values, values + LEADING_COLUMNS, sizeof(event.values));
	memcpy(event.nulls, nulls + LEADING_COLUMNS, sizeof(event.nulls));
	PG_RETURN_POINTER(syncsub_row_from_event(&event));
}
