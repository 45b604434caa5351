/*-------------------------------------------------------------------------
 *
 * reader.h
 *	  The one way by which stored events leave the store.
 *
 * Each function takes a scan that stands on a row of syncsub_events.  Rows are
 * given today's shape.  A SyncsubEvent is as it was stored, and is upcast only
 * as it is handed over, so that a failure is put down to that event and holds
 * up no other.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_READER_H
#define SYNCSUB_STORE_READER_H

#include "utils/tuplestore.h"

#include "store/table_scan.h"

/* Copies the event.  Values that are stored out of line stay where they are. */
extern void syncsub_reader_get_event(SyncsubScan *scan, SyncsubEvent *event);

/* Copies the event as a value of type syncsub_event. */
extern SyncsubRow syncsub_reader_get_row(SyncsubScan *scan);

/* Adds the event to a function's result. */
extern void syncsub_reader_put_row(SyncsubScan *scan, Tuplestorestate *result);

/*
 * Shows the event as it is stored, for choosing among events.  It is valid
 * until the scan moves.
 */
extern void syncsub_reader_peek(SyncsubScan *scan, SyncsubEvent *event);

/* Does the same for its stream alone, as syncsub_event_stream() gives that. */
extern text *syncsub_reader_peek_stream(SyncsubScan *scan);

/*
 * Copies those of the events at these positions that exist, as last committed.
 */
extern SyncsubBatch syncsub_reader_fetch(const int64 *positions, int count);

#endif /* SYNCSUB_STORE_READER_H */
