/*-------------------------------------------------------------------------
 *
 * event.h
 *	  An event in memory: as separate columns, and as a syncsub_event value.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_EVENT_EVENT_H
#define SYNCSUB_EVENT_EVENT_H

#include "access/htup.h"
#include "executor/tuptable.h"

/* The columns of syncsub_event, counted from zero. */
typedef enum SyncsubColumn
{
	EVENT_POSITION,
	EVENT_STREAM,
	EVENT_VERSION,
	EVENT_TYPE,
	EVENT_DATA,
	EVENT_METADATA,
	EVENT_TAGS,
	EVENT_ID,
	EVENT_SOURCE,
	EVENT_SUBJECT,
	EVENT_TIME,
	EVENT_RECORDED_AT,
	EVENT_NCOLUMNS
} SyncsubColumn;

typedef struct SyncsubEvent
{
	Datum values[EVENT_NCOLUMNS];
	bool nulls[EVENT_NCOLUMNS];
	bool id_given; /* set by the store: the id is the caller's */
} SyncsubEvent;

/* The events of one call.  The store fills in what parsing leaves null. */
typedef struct SyncsubBatch
{
	SyncsubEvent *events;
	int count;
} SyncsubBatch;

/* A value of type syncsub_event. */
typedef HeapTupleHeader SyncsubRow;

static inline void
syncsub_event_set(SyncsubEvent *event, SyncsubColumn column, Datum value)
{
	event->values[column] = value;
	event->nulls[column] = false;
}

/* Describes syncsub_event.  Release it with ReleaseTupleDesc(). */
extern TupleDesc syncsub_pin_event_desc(void);

extern SyncsubRow syncsub_row_from_event(SyncsubEvent *event);

/* From a row of syncsub_events, which is cheaper than taking that apart. */
extern SyncsubRow syncsub_row_from_slot(TupleTableSlot *slot);

/* The event's columns point into the row. */
extern void syncsub_event_from_row(SyncsubEvent *event, SyncsubRow row);

/* The same with no catalog access, as an error context callback needs it. */
extern void syncsub_deform_row(SyncsubEvent *event, SyncsubRow row,
							   TupleDesc desc);

/* Makes a syncsub_event[]. */
extern Datum syncsub_row_array(Datum *rows, int count);

/* Adds an event to the materialized result of the function being called. */
extern void syncsub_return_event(SyncsubEvent *event, void *fcinfo);

/* Names an event in a message: position 7, version 2 of stream "a", ... */
extern char *syncsub_describe_event(const SyncsubEvent *event);

/* Compares two text values byte by byte. */
extern bool syncsub_text_equal(Datum a, Datum b);
extern bool syncsub_text_is(Datum value, const char *word);

#endif /* SYNCSUB_EVENT_EVENT_H */
