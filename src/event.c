/*-------------------------------------------------------------------------
 *
 * event.c
 *	  An event in memory: as separate columns, and as a syncsub_event value.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_collation.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog.h"
#include "event.h"

TupleDesc
syncsub_event_desc(void)
{
	static TupleDesc desc = NULL;

	if (unlikely(desc == NULL))
	{
		Relation events = syncsub_open(SYNCSUB_EVENTS, AccessShareLock);
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		desc = CreateTupleDescCopy(RelationGetDescr(events));
		MemoryContextSwitchTo(caller);
		relation_close(events, AccessShareLock);
	}

	/* Creating the extension again changes only the type's OID. */
	desc->tdtypeid = syncsub_catalog()->event_type;
	return desc;
}

SyncsubRow
syncsub_row_from_event(SyncsubEvent *event)
{
	HeapTuple tuple = heap_form_tuple(syncsub_event_desc(), event->values,
									  event->nulls);
	Datum row = heap_copy_tuple_as_datum(tuple, syncsub_event_desc());

	heap_freetuple(tuple);
	return (SyncsubRow) DatumGetPointer(row);
}

void
syncsub_event_from_row(SyncsubEvent *event, SyncsubRow row)
{
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row),
						   .t_data = row};

	heap_deform_tuple(&tuple, syncsub_event_desc(), event->values,
					  event->nulls);
}

Datum
syncsub_row_array(Datum *rows, int count)
{
	return PointerGetDatum(construct_array(rows, count,
										   syncsub_catalog()->event_type, -1,
										   false, TYPALIGN_DOUBLE));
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
