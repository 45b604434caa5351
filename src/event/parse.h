/*-------------------------------------------------------------------------
 *
 * parse.h
 *	  Turning the JSON that a writer passes into events.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_EVENT_PARSE_H
#define SYNCSUB_EVENT_PARSE_H

#include "utils/jsonb.h"

#include "event/event.h"

/*
 * Parses one event object or an array of them, or raises.  The id and time
 * stay null unless given; they are the store's to fill in.
 */
extern SyncsubBatch syncsub_parse_events(Jsonb *input);

/* Parses a redaction, and marks the columns that it names.  Null removes. */
extern SyncsubEvent syncsub_parse_changes(Jsonb *input, bool *given);

#endif /* SYNCSUB_EVENT_PARSE_H */
