/*-------------------------------------------------------------------------
 *
 * cloudevent.h
 *	  The attributes of CloudEvents 1.0, in their JSON format.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_EVENT_CLOUDEVENT_H
#define SYNCSUB_EVENT_CLOUDEVENT_H

#include "event/event.h"
#include "event/json_input.h"

/*
 * Adds an attribute that has no column to the metadata being built, which
 * starts as NULL.  Raises for binary data that is not Base64.
 */
extern void syncsub_cloudevent_keep(SyncsubPlace place, JsonbValue *name,
									JsonbValue *value,
									JsonbParseState **metadata);

/* Returns an event as a CloudEvent. */
extern Jsonb *syncsub_cloudevent_from_row(SyncsubRow row);

/*
 * Returns the "data_base64" in an event's metadata as text, or 0 if there is
 * none.
 */
extern Datum syncsub_cloudevent_binary_data(Datum metadata);

#endif /* SYNCSUB_EVENT_CLOUDEVENT_H */
