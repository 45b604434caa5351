/*-------------------------------------------------------------------------
 *
 * event_update.h
 *	  Changing and deleting stored events.
 *
 * The caller has the erasure lock; see write/erase.c.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_EVENT_UPDATE_H
#define SYNCSUB_STORE_EVENT_UPDATE_H

#include "event/event.h"

/*
 * Sets the columns that are marked as given to their values in "changes".
 * Returns the position in an array, or NULL if there is no such event.
 */
extern ArrayType *syncsub_events_update(int64 position,
										const SyncsubEvent *changes,
										const bool *given);

/*
 * Deletes a stream, and returns its events' positions, or NULL if it had none.
 */
extern ArrayType *syncsub_events_delete_stream(text *stream_id);

extern void syncsub_events_truncate(void);

#endif /* SYNCSUB_STORE_EVENT_UPDATE_H */
