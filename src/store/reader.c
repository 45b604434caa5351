/*-------------------------------------------------------------------------
 *
 * reader.c
 *	  The one way by which stored events leave the store.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "store/reader.h"
#include "store/types.h"
#include "store/upcast.h"

/* Returns the event as it is stored.  It is valid until the scan moves. */
static HeapTuple
read_event(SyncsubScan *scan)
{
	Assert(!TTS_EMPTY(scan->slot));
	Assert(RelationGetDescr(scan->table)->natts == EVENT_NCOLUMNS);
	return ExecFetchSlotHeapTuple(scan->slot, false, NULL);
}

/*
 * Returns a copy of the event in today's shape, or NULL if the stored one will
 * do.
 */
static HeapTuple
read_upcast(SyncsubScan *scan)
{
	SyncsubEvent event;
	HeapTuple copy;

	if (likely(!syncsub_types_have_upcasts()))
		return NULL;
	syncsub_reader_peek(scan, &event);
	if (!syncsub_upcast(&event))
		return NULL;
	copy = heap_form_tuple(RelationGetDescr(scan->table), event.values,
						   event.nulls);
	pfree(DatumGetPointer(event.values[EVENT_DATA]));
	return copy;
}

void
syncsub_reader_get_event(SyncsubScan *scan, SyncsubEvent *event)
{
	heap_deform_tuple(heap_copytuple(read_event(scan)),
					  RelationGetDescr(scan->table), event->values,
					  event->nulls);
}

SyncsubRow
syncsub_reader_get_row(SyncsubScan *scan)
{
	HeapTuple upcast = read_upcast(scan);
	TupleDesc desc = syncsub_pin_event_desc();
	Datum row = heap_copy_tuple_as_datum(upcast ? upcast : read_event(scan),
										 desc);

	ReleaseTupleDesc(desc);
	if (upcast)
		heap_freetuple(upcast);
	return (SyncsubRow) DatumGetPointer(row);
}

void
syncsub_reader_put_row(SyncsubScan *scan, Tuplestorestate *result)
{
	HeapTuple upcast = read_upcast(scan);

	tuplestore_puttuple(result, upcast ? upcast : read_event(scan));
	if (upcast)
		heap_freetuple(upcast);
}

void
syncsub_reader_peek(SyncsubScan *scan, SyncsubEvent *event)
{
	slot_getallattrs(scan->slot);
	memcpy(event->values, scan->slot->tts_values, sizeof(event->values));
	memcpy(event->nulls, scan->slot->tts_isnull, sizeof(event->nulls));
}

text *
syncsub_reader_peek_stream(SyncsubScan *scan)
{
	SyncsubEvent event;

	event.values[EVENT_STREAM] = slot_getattr(scan->slot, EVENT_STREAM + 1,
											  &event.nulls[EVENT_STREAM]);
	return syncsub_event_stream(&event);
}

SyncsubBatch
syncsub_reader_fetch(const int64 *positions, int count)
{
	SyncsubBatch batch = {palloc(sizeof(SyncsubEvent) * count), 0};
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   SYNCSUB_LATEST_SNAPSHOT);
	for (int i = 0; i < count; i++)
	{
		if (syncsub_scan_find(&scan, positions[i]))
			syncsub_reader_get_event(&scan, &batch.events[batch.count++]);
	}
	syncsub_scan_end(&scan);
	return batch;
}
