/*-------------------------------------------------------------------------
 *
 * catch_up.h
 *	  Delivering the events that a subscription has missed.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_CATCH_UP_H
#define SYNCSUB_REPLAY_CATCH_UP_H

#include "replay/handover.h"

/* Start with zeroes but for the first field. */
typedef struct SyncsubCatchUp
{
	bool out_of_order; /* may a stream's events come out of order? */

	bool order_checked;
	int64 position;		   /* the misses up to here have been tried */
	int64 last_miss;	   /* when it began */
	MemoryContext context; /* lasts to the end */
	SyncsubTried tried;
} SyncsubCatchUp;

/* Counts the misses, and pauses a running subscription if there are many. */
extern void syncsub_catch_up_begin(SyncsubCatchUp *catch_up, SyncsubRun *run);

/* Delivers the next batch of misses, in the current transaction. */
extern SyncsubStep syncsub_catch_up_step(SyncsubCatchUp *catch_up,
										 SyncsubRun *run,
										 SyncsubHandover *handover);

/*
 * Takes such steps for an asynchronous subscription.  If an event fails, this
 * undoes them, and sets the event aside.
 */
extern SyncsubStep syncsub_catch_up_try(SyncsubCatchUp *catch_up,
										SyncsubRun *run,
										SyncsubStep (*take_steps)(void *),
										void *arg);

#endif /* SYNCSUB_REPLAY_CATCH_UP_H */
