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
#include "access/tupdesc.h"

#include "pg/datum.h"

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

/* Returns the position of a stored event. */
static inline int64
syncsub_event_position(const SyncsubEvent *event)
{
	return DatumGetInt64(event->values[EVENT_POSITION]);
}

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

/* Returns the columns of syncsub_event.  Release it with ReleaseTupleDesc(). */
extern TupleDesc syncsub_pin_event_desc(void);

extern SyncsubRow syncsub_row_from_event(SyncsubEvent *event);

/* The event's columns point into the row. */
extern void syncsub_event_from_row(SyncsubEvent *event, SyncsubRow row);

/* Does the same without catalog access, for error context callbacks. */
extern void syncsub_deform_row(SyncsubEvent *event, SyncsubRow row,
							   TupleDesc desc);

/* Makes a syncsub_event[]. */
extern Datum syncsub_row_array(Datum *rows, int count);

/* Names an event for a message, by its type, position, stream and version. */
extern char *syncsub_describe_event(const SyncsubEvent *event);

/* Tells whether two stored events were appended by the same call. */
extern bool syncsub_same_write(const SyncsubEvent *a, const SyncsubEvent *b);

/*
 * Returns the event's stream.  Events without one count as a stream with an
 * empty name.
 */
extern text *syncsub_event_stream(const SyncsubEvent *event);

#endif /* SYNCSUB_EVENT_EVENT_H */
