/*-------------------------------------------------------------------------
 *
 * cause.h
 *	  The metadata that an event inherits from the one that caused it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_EVENT_CAUSE_H
#define SYNCSUB_EVENT_CAUSE_H

#include "utils/jsonb.h"

#include "event/event.h"

/* Returns what the effects of a stored event inherit, or NULL for nothing. */
extern Jsonb *syncsub_cause_to_inherit(SyncsubRow cause);

/* Adds that to the metadata of new events, whose own keys win. */
extern void syncsub_cause_pass_on(Jsonb *inherited, SyncsubBatch *batch);

#endif /* SYNCSUB_EVENT_CAUSE_H */
