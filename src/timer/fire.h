/*-------------------------------------------------------------------------
 *
 * fire.h
 *	  Finding the timers that are due, and firing them in a worker.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_TIMER_FIRE_H
#define SYNCSUB_TIMER_FIRE_H

#include "datatype/timestamp.h"

#include "pg/role.h"

/* What there is to fire. */
typedef struct SyncsubDueTimers
{
	bool
		has_free; /* can any be fired at once?  If so, the rest is incomplete. */
	text *held;	  /* a stream whose timer a writer holds back, or NULL */
	TimestampTz
		busy_since; /* of the first that a transaction is changing or firing */
	TimestampTz
		next_at; /* of the first that is not due; both may be DT_NOEND */
} SyncsubDueTimers;

extern SyncsubDueTimers syncsub_timers_survey(void);

/* One transaction's firings. */
typedef struct SyncsubFiring
{
	int limit; /* on their number */
	text
		*held; /* if not NULL, wait for this stream, and fire only its timers */

	/* These are kept up to date, so that they can be read after an error. */
	int count; /* of those that have been begun */
	int64
		culprit; /* the place of the timer that an error would be due to, or 0 */

	int64 first;			 /* the place of the first */
	SyncsubCommitter writer; /* the role that they were fired as */

	/* Private. */
	SyncsubSavedRole saved;
	char *role;
} SyncsubFiring;

/* Fires timers of one role, which the session becomes. */
extern void syncsub_timers_fire(SyncsubFiring *firing);

#endif /* SYNCSUB_TIMER_FIRE_H */
