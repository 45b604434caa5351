/*-------------------------------------------------------------------------
 *
 * event.c
 *	  An event in memory: as separate columns, and as a syncsub_event value.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/typcache.h"

#include "pg/compat.h"
#include "pg/extension.h"
#include "event/event.h"

TupleDesc
syncsub_pin_event_desc(void)
{
	return lookup_rowtype_tupdesc(syncsub_extension()->event_type, -1);
}

SyncsubRow
syncsub_row_from_event(SyncsubEvent *event)
{
	TupleDesc desc = syncsub_pin_event_desc();
	HeapTuple tuple = heap_form_tuple(desc, event->values, event->nulls);
	Datum row = heap_copy_tuple_as_datum(tuple, desc);

	ReleaseTupleDesc(desc);
	heap_freetuple(tuple);
	return (SyncsubRow) DatumGetPointer(row);
}

SyncsubRow
syncsub_row_from_slot(TupleTableSlot *slot)
{
	TupleDesc desc = syncsub_pin_event_desc();
	Datum row = heap_copy_tuple_as_datum(
		ExecFetchSlotHeapTuple(slot, false, NULL), desc);

	ReleaseTupleDesc(desc);
	return (SyncsubRow) DatumGetPointer(row);
}

void
syncsub_deform_row(SyncsubEvent *event, SyncsubRow row, TupleDesc desc)
{
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row),
						   .t_data = row};

	heap_deform_tuple(&tuple, desc, event->values, event->nulls);
}

void
syncsub_event_from_row(SyncsubEvent *event, SyncsubRow row)
{
	TupleDesc desc = syncsub_pin_event_desc();

	syncsub_deform_row(event, row, desc);
	ReleaseTupleDesc(desc);
}

Datum
syncsub_row_array(Datum *rows, int count)
{
	return PointerGetDatum(construct_array(rows, count,
										   syncsub_extension()->event_type, -1,
										   false, TYPALIGN_DOUBLE));
}

void
syncsub_return_event(SyncsubEvent *event, void *fcinfo)
{
	ReturnSetInfo *result =
		(ReturnSetInfo *) ((FunctionCallInfo) fcinfo)->resultinfo;

	tuplestore_putvalues(result->setResult, result->setDesc, event->values,
						 event->nulls);
}

char *
syncsub_describe_event(const SyncsubEvent *event)
{
	long long position = DatumGetInt64(event->values[EVENT_POSITION]);
	char *type = TextDatumGetCString(event->values[EVENT_TYPE]);

	if (event->nulls[EVENT_STREAM])
		return psprintf("event \"%s\" at position %lld", type, position);
	return psprintf(
		"event \"%s\" at position %lld (stream \"%s\", version %lld)", type,
		position, TextDatumGetCString(event->values[EVENT_STREAM]),
		(long long) DatumGetInt64(event->values[EVENT_VERSION]));
}

bool
syncsub_text_equal(Datum a, Datum b)
{
	return DatumGetBool(DirectFunctionCall2Coll(texteq, C_COLLATION_OID, a, b));
}

bool
syncsub_text_is(Datum value, const char *word)
{
	text *string = DatumGetTextPP(value);

	return VARSIZE_ANY_EXHDR(string) == strlen(word) &&
		   memcmp(VARDATA_ANY(string), word, strlen(word)) == 0;
}
