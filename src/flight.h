/*-------------------------------------------------------------------------
 *
 * flight.h
 *	  The events in flight, and who is to get which of them next.
 *
 * A flight lasts for an outermost call with all that its handlers append.
 * This module keeps the books; it calls no handler.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_FLIGHT_H
#define SYNCSUB_FLIGHT_H

#include "registry.h"

/* Why an event is being delivered now. */
typedef enum SyncsubOccasion
{
	SYNCSUB_LIVE,		 /* it has just been appended */
	SYNCSUB_AFTER_COMMIT /* by a best-effort write */
} SyncsubOccasion;

/* One call of a handler: an event, or for an array handler a call's events. */
typedef struct SyncsubDelivery
{
	SyncsubSubscription *subscription;
	Datum *rows;
	int count;
	SyncsubOccasion occasion;
} SyncsubDelivery;

extern int syncsub_max_depth;

/* Runs the function within the current flight, or within a new one. */
extern void syncsub_flight_run(void (*function)(void *), void *arg);

/* Raises unless so many more events may be appended from here. */
extern void syncsub_flight_admit(int count);

/* Begins a call that has appended so many events, and returns its number. */
extern int syncsub_flight_add_call(int count);

/* Adds a copy of an event to the latest call. */
extern void syncsub_flight_add_event(SyncsubEvent *event,
									 SyncsubOccasion occasion);

/* Addresses the latest event to a subscription. */
extern void syncsub_flight_add_recipient(SyncsubSubscription *subscription);

/*
 * Takes the first delivery that is due to a subscription that is not running,
 * if there is one.  The subscription is running until the delivery is finished.
 */
extern bool syncsub_flight_take(SyncsubDelivery *delivery);
extern void syncsub_flight_finish(SyncsubDelivery *delivery);

/*
 * Just after the running delivery's subtransaction has been rolled back: did
 * the error come from another handler, on an event that this one did not cause?
 */
extern bool syncsub_flight_blames_outer_event(void);

/* Notes that the running delivery was skipped, and tells if any of a call's was. */
extern void syncsub_flight_note_failure(void);
extern bool syncsub_flight_call_failed(int call);

#endif /* SYNCSUB_FLIGHT_H */
