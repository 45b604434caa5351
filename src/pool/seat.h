/*-------------------------------------------------------------------------
 *
 * seat.h
 *	  A worker's dealings with the pool: waiting for work, and claiming it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_POOL_SEAT_H
#define SYNCSUB_POOL_SEAT_H

#include "datatype/timestamp.h"

/* A claim on this conflicts with those on all partitions. */
#define SYNCSUB_WHOLE (-1)

/* This is claimed in place of a subscription, to fire timers. */
#define SYNCSUB_TIMER_CLAIM (-1)

/* A batch in which its worker died. */
typedef struct SyncsubLoss
{
	int64 subscription; /* 0 if there is none */

	/*
	 * The event whose handler would not stop, or the place of the timer that
	 * was firing, or 0.
	 */
	int64 culprit;
} SyncsubLoss;

/* What a worker is told when it is to look for work. */
typedef struct SyncsubCall
{
	TimestampTz asked_at; /* checkpoints from before this are out of date */
	int64 last_served;
	SyncsubLoss loss;
} SyncsubCall;

/*
 * Takes the seat that the launcher has kept.  Returns its database, or
 * InvalidOid if we came too late.
 */
extern Oid syncsub_seat_take(int number, TimestampTz launched_at);

/*
 * Waits until the database is due.  Returns false if the worker is to exit: for
 * another's sake, or because there was no call until the given time.
 */
extern bool syncsub_seat_await_call(TimestampTz stay_until, SyncsubCall *call);

/* Says what a look for work has found: the head, and when to look again. */
extern void syncsub_seat_report(int64 head, TimestampTz due_at);

/* Tells whether a claim would succeed just now. */
extern bool syncsub_seat_may_claim(int64 subscription, int partition);

/*
 * While a worker has a claim, no other feeds that partition and nothing is
 * erased.
 */
extern bool syncsub_seat_claim(int64 subscription, TransactionId version,
							   int partition);
extern void syncsub_seat_release(void);

/*
 * Tells whether somebody wants the claim to end.  Before long, that also
 * cancels the query.
 */
extern bool syncsub_seat_must_give_way(void);

/*
 * Asks the database's workers to give way if their subscription has changed.
 * The function returns its present version.
 */
extern void syncsub_seat_interrupt_outdated(
	TransactionId (*version_of)(int64 subscription));

/* Notes the culprit as the worker dies. */
extern void syncsub_seat_note_culprit(int64 which);

#endif /* SYNCSUB_POOL_SEAT_H */
