/*-------------------------------------------------------------------------
 *
 * upcast.h
 *	  Checking events' data against their types' shapes, and bringing old data
 *	  to them.
 *
 * These functions may run users' code, so the caller must hold no DCB lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_UPCAST_H
#define SYNCSUB_STORE_UPCAST_H

#include "event/event.h"

/* Tells whether the next function would call an upcast. */
extern bool syncsub_needs_upcast(const SyncsubEvent *event);

/*
 * Gives a stored event today's shape, and returns whether its data has been
 * replaced.  The new data is in the current memory context.
 */
extern bool syncsub_upcast(SyncsubEvent *event);

/* Does the same for new events, and raises 23514 if one does not fit. */
extern void syncsub_require_fit(SyncsubBatch *batch);

#endif /* SYNCSUB_STORE_UPCAST_H */
