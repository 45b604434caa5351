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

/* One call of a handler: an event, or for an array handler a call's events. */
typedef struct SyncsubDelivery
{
	SyncsubSubscription *subscription;
	Datum *rows;
	int count;
} SyncsubDelivery;

extern int syncsub_max_depth;

/* Runs the function within the current flight, or within a new one. */
extern void syncsub_flight_run(void (*function)(void *), void *arg);

/* Raises unless so many more events may be appended from here. */
extern void syncsub_flight_admit(int count);

/* Begins the next call of the flight, which has appended so many events. */
extern void syncsub_flight_add_call(int count);

/* Adds an event to the latest call, and returns the flight's copy of it. */
extern SyncsubRow syncsub_flight_add_event(SyncsubEvent *event);

/* Addresses the latest event to a subscription. */
extern void syncsub_flight_add_recipient(SyncsubSubscription *subscription);

/*
 * Takes the first delivery that is due to a subscription that is not running,
 * if there is one.  The subscription is running until the delivery is finished.
 */
extern bool syncsub_flight_take(SyncsubDelivery *delivery);
extern void syncsub_flight_finish(SyncsubDelivery *delivery);

#endif /* SYNCSUB_FLIGHT_H */
