/*-------------------------------------------------------------------------
 *
 * deliver.h
 *	  Calling the handlers that have something due.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_DELIVERY_DELIVER_H
#define SYNCSUB_DELIVERY_DELIVER_H

#include "delivery/queue.h"

/* Makes every delivery of the flight that is possible from here. */
extern void syncsub_deliver_due(void);

/*
 * Delivers events that were stored earlier to one subscription, in a flight of
 * their own.  They are of its types and in position order.
 */
extern void syncsub_deliver_stored(SyncsubSubscription *subscription,
								   const SyncsubBatch *batch,
								   SyncsubDeliveryKind kind);

/*
 * Is the error about the transaction, not the event?  Those are never skipped.
 */
extern bool syncsub_asks_for_retry(const ErrorData *error);

#endif /* SYNCSUB_DELIVERY_DELIVER_H */
