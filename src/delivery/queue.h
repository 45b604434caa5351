/*-------------------------------------------------------------------------
 *
 * queue.h
 *	  The events in flight, and who is to get which of them next.
 *
 * A flight lasts for an outermost call with all that its handlers append.
 * This module keeps the books; it calls no handler.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_DELIVERY_QUEUE_H
#define SYNCSUB_DELIVERY_QUEUE_H

#include "subscription/cache.h"

/* Why an event is being delivered now. */
typedef enum SyncsubDeliveryKind
{
	SYNCSUB_LIVE,		  /* it has just been appended */
	SYNCSUB_AFTER_COMMIT, /* by a best-effort write */
	SYNCSUB_ASYNC,
	SYNCSUB_CATCH_UP,
	SYNCSUB_REBUILD
} SyncsubDeliveryKind;

/*
 * An event for a handler, or for an array handler a call's events.  In a
 * rebuild nothing can come between events, so there any handler gets many at
 * once.
 */
typedef struct SyncsubDelivery
{
	SyncsubSubscription *subscription;
	Datum *rows;
	int count;
	SyncsubDeliveryKind kind;
} SyncsubDelivery;

extern int syncsub_max_depth;

/* Runs the function within the current flight, or within a new one. */
extern void syncsub_queue_run(void (*function)(void *), void *arg);

extern bool syncsub_queue_is_active(void);

/* Of the running delivery; SYNCSUB_LIVE if there is none. */
extern SyncsubDeliveryKind syncsub_queue_running_kind(void);

/* Raises unless so many more events may be appended from here. */
extern void syncsub_queue_check_append(int count);

/* Begins a call that has appended so many events, and returns its number. */
extern int syncsub_queue_add_call(int count);

/* Adds a copy of an event to the latest call. */
extern void syncsub_queue_add_event(SyncsubEvent *event,
									SyncsubDeliveryKind kind);

/* Addresses the latest event to a subscription. */
extern void syncsub_queue_add_recipient(SyncsubSubscription *subscription);

/*
 * Takes the first delivery that is due to a subscription that is not running,
 * if there is one.  The subscription is running until the delivery is finished.
 */
extern bool syncsub_queue_take(SyncsubDelivery *delivery);
extern void syncsub_queue_finish(SyncsubDelivery *delivery);

/*
 * Just after the running delivery's subtransaction has been rolled back: did
 * the error come from another handler, on an event that this one did not cause?
 */
extern bool syncsub_queue_blames_outer_event(void);

/* Puts the running delivery's events back, to be taken one at a time. */
extern void syncsub_queue_split(void);

/*
 * Notes that the running delivery was skipped, and tells if any of a call's
 * was.
 */
extern void syncsub_queue_note_failure(void);
extern bool syncsub_queue_call_failed(int call);

#endif /* SYNCSUB_DELIVERY_QUEUE_H */
