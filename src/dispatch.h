/*-------------------------------------------------------------------------
 *
 * dispatch.h
 *	  Picking the recipients of newly stored events.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_DISPATCH_H
#define SYNCSUB_DISPATCH_H

#include "event.h"

/* Addresses a call's events to their subscriptions.  Needs a flight. */
extern void syncsub_dispatch(const SyncsubBatch *batch);

#endif /* SYNCSUB_DISPATCH_H */
