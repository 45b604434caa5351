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
 * Events that were stored earlier, of a subscription's types and in order
 * within each stream.
 */
typedef struct SyncsubStored
{
	SyncsubSubscription *subscription;
	SyncsubBatch batch;
	SyncsubDeliveryKind kind;
	const bool *repeated; /* for each event; NULL if all are first deliveries */

	/*
	 * If the handler or filter raises, this gets the event's position.  May be
	 * NULL.
	 */
	int64 *failed_at;
} SyncsubStored;

/*
 * Delivers them in a queue of their own.  An array handler is called for each
 * write.
 */
extern void syncsub_deliver_stored(const SyncsubStored *stored);

/*
 * Tells whether an error is about the transaction.  Such errors are never
 * skipped.
 */
extern bool syncsub_asks_for_retry(const ErrorData *error);

/*
 * Raise this for each erasure.  Stored events that are waiting for a handler
 * are then read again.
 */
extern uint64 syncsub_erasure_count;

/*
 * Returns the event of the latest call that had a time limit, or 0 if that
 * stood for several calls.
 */
extern int64 syncsub_last_timed_position(void);

#endif /* SYNCSUB_DELIVERY_DELIVER_H */
