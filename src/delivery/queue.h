/*-------------------------------------------------------------------------
 *
 * queue.h
 *	  The queue of deliveries: which subscription is to get which event next.
 *
 * A queue lasts for an outermost call, with all that its handlers append.  This
 * module only keeps the order; deliver.c calls the handlers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_DELIVERY_QUEUE_H
#define SYNCSUB_DELIVERY_QUEUE_H

#include "utils/jsonb.h"

#include "subscription/subscription.h"

/* Why an event is being delivered now. */
typedef enum SyncsubDeliveryKind
{
	SYNCSUB_LIVE,		  /* it has just been appended */
	SYNCSUB_AFTER_COMMIT, /* by a best-effort write */
	SYNCSUB_ASYNC,
	SYNCSUB_CATCH_UP,
	SYNCSUB_REBUILD,
	SYNCSUB_ERASURE /* its stream has been reset */
} SyncsubDeliveryKind;

/*
 * A delivery is one event, or for an array handler the events of one call.
 * Nothing can come between the events that a rebuild repeats, so any handler
 * gets many of those at once.
 */
typedef struct SyncsubDelivery
{
	SyncsubSubscription *subscription;
	Datum *rows;
	int count;
	SyncsubDeliveryKind kind;
	bool repeated; /* is it not the first delivery of these events? */
} SyncsubDelivery;

extern int syncsub_max_depth;

/*
 * Compares two deliveries of one call, given their events' places in it.  They
 * go event by event and by subscription id, and array handlers come last.
 */
extern int syncsub_delivery_order(const SyncsubSubscription *a, int a_event,
								  const SyncsubSubscription *b, int b_event);

/*
 * Runs the function with the current queue, or with a new one if there is none.
 */
extern void syncsub_queue_run(void (*function)(void *), void *arg);

extern bool syncsub_queue_is_active(void);

/* Tells whether a delivery is running, and is a repeated one. */
extern bool syncsub_queue_is_repeating(void);

/* Raises unless so many more events may be appended from here. */
extern void syncsub_queue_check_append(int count);

/* Begins a call that has appended so many events, and returns its number. */
extern int syncsub_queue_add_call(int count);

/* Adds a copy of an event to the latest call. */
extern void syncsub_queue_add_event(SyncsubEvent *event,
									SyncsubDeliveryKind kind, bool repeated);

/* Queues the latest event for a subscription. */
extern void syncsub_queue_add_recipient(SyncsubSubscription *subscription);

/*
 * Takes the first delivery whose handler is not being called already, if there
 * is one.  That delivery is then "running" until it is finished.
 */
extern bool syncsub_queue_take(SyncsubDelivery *delivery);
extern void syncsub_queue_finish(SyncsubDelivery *delivery);

/*
 * Call this just after the running delivery's subtransaction has been rolled
 * back.  It tells whether the error came from another handler, on an event that
 * this delivery did not cause.
 */
extern bool syncsub_queue_error_is_foreign(void);

/* Puts the running delivery's events back, to be taken one at a time. */
extern void syncsub_queue_split(void);

/* These note that the running delivery was skipped, and ask that of a call. */
extern void syncsub_queue_note_failure(void);
extern bool syncsub_queue_call_failed(int call);

/*
 * Tells whether a subscription's handler is among those that are being called.
 */
extern bool syncsub_queue_is_calling(int64 subscription);

/* Tells whether it is handling one of a stream's events, or has yet to. */
extern bool syncsub_queue_owes(int64 subscription, const text *stream);

/* Notes the first event that the running delivery gives to its handler. */
extern void syncsub_queue_note_cause(SyncsubRow row);

/* Returns the metadata that events inherit if they are written now, or NULL. */
extern Jsonb *syncsub_queue_to_inherit(void);

#endif /* SYNCSUB_DELIVERY_QUEUE_H */
