/*-------------------------------------------------------------------------
 *
 * event.c
 *	  An event in memory: as separate columns, and as a syncsub_event value.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "event/event.h"
#include "pg/compat.h"
#include "pg/extension.h"

TupleDesc
syncsub_pin_event_desc(void)
{
	TupleDesc desc = lookup_rowtype_tupdesc(syncsub_extension()->event_type,
											-1);

	/*
	 * The look-up can accept invalidations, so the shape is checked after it.
	 */
	syncsub_require_shape(SYNCSUB_EVENT_TYPE);
	return desc;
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

char *
syncsub_describe_event(const SyncsubEvent *event)
{
	long long position = syncsub_event_position(event);
	char *type = TextDatumGetCString(event->values[EVENT_TYPE]);

	if (event->nulls[EVENT_STREAM])
		return psprintf("event \"%s\" at position %lld", type, position);
	return psprintf(
		"event \"%s\" at position %lld (stream \"%s\", version %lld)", type,
		position, TextDatumGetCString(event->values[EVENT_STREAM]),
		(long long) DatumGetInt64(event->values[EVENT_VERSION]));
}

/*
 * No two appends to one stream are recorded in the same microsecond, and
 * store/position.c sees to it that no two without a stream are.
 */
bool
syncsub_same_write(const SyncsubEvent *a, const SyncsubEvent *b)
{
	if (DatumGetTimestampTz(a->values[EVENT_RECORDED_AT]) !=
		DatumGetTimestampTz(b->values[EVENT_RECORDED_AT]))
		return false;
	if (a->nulls[EVENT_STREAM] || b->nulls[EVENT_STREAM])
		return a->nulls[EVENT_STREAM] == b->nulls[EVENT_STREAM];
	return syncsub_text_equal(a->values[EVENT_STREAM], b->values[EVENT_STREAM]);
}

text *
syncsub_event_stream(const SyncsubEvent *event)
{
	static union
	{
		text value;
		int32 header;
	} empty;

	if (!event->nulls[EVENT_STREAM])
		return DatumGetTextPP(event->values[EVENT_STREAM]);
	SET_VARSIZE(&empty, VARHDRSZ);
	return &empty.value;
}
