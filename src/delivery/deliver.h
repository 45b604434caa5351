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

/* Makes every queued delivery whose handler is not being called already. */
extern void syncsub_deliver_due(void);

/*
 * Delivers events that were stored earlier to one subscription, in a queue of
 * their own.  They are of its types and in position order.
 */
extern void syncsub_deliver_stored(SyncsubSubscription *subscription,
								   const SyncsubBatch *batch,
								   SyncsubDeliveryKind kind);

/* Tells whether an error is about the transaction.  Such errors are never skipped. */
extern bool syncsub_asks_for_retry(const ErrorData *error);

#endif /* SYNCSUB_DELIVERY_DELIVER_H */
