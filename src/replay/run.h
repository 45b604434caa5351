/*-------------------------------------------------------------------------
 *
 * run.h
 *	  One session's or worker's claim to feed a subscription, across
 *	  transactions.
 *
 * A rebuild or catch-up that begins takes over from any other, by raising the
 * number in the checkpoint's row.  Every step locks that row, and checks that
 * its own run is still the one that counts.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_RUN_H
#define SYNCSUB_REPLAY_RUN_H

#include "pg/compat.h"
#include "replay/batch.h"
#include "subscription/checkpoint.h"

/* What is to follow one step of feeding a subscription. */
typedef enum SyncsubStep
{
	SYNCSUB_STEP_MORE,		/* commit, and take another step */
	SYNCSUB_STEP_KEEP_LOCK, /* writers are locked out, so go on at once */
	SYNCSUB_STEP_AT_HEAD,	/* commit, and let open writers end first */
	SYNCSUB_STEP_BUSY,		/* the worker must leave it alone for now */
	SYNCSUB_STEP_FINISHED	/* commit; live delivery has taken over */
} SyncsubStep;

/* The worker never takes over, and gives way instead of waiting or raising. */
#define SYNCSUB_WORKERS_RUN 0

/* Start with zeroes but for the first three fields. */
typedef struct SyncsubRun
{
	int64 subscription;
	int64 number;	/* from syncsub_checkpoint_take_over() */
	const char *id; /* for messages; the worker needs none */

	SyncsubHandler *handler; /* as whose owner the transaction commits */

	bool sets_aside; /* does a session go on after an event has failed? */
	bool
		never_extends; /* must each batch satisfy deferred constraints alone? */
	int64 checkpoint;  /* as syncsub_async_lock() found it */
	SyncsubBatcher batcher;
	SyncsubProgress progress;
	TimestampTz started_at;
	int64 done_at_start;
} SyncsubRun;

/* Tells whether a subscription's state lets this run feed it. */
typedef bool (*SyncsubMayFeed)(const SyncsubRun *run,
							   const SyncsubSubscription *subscription);

/*
 * Begins a step: locks and reads the checkpoint, and returns the subscription.
 * If the run may not go on, the worker gets NULL, and any other caller an
 * error.
 */
extern SyncsubSubscription *syncsub_run_lock(SyncsubRun *run,
											 SyncsubMayFeed may_feed,
											 SyncsubCheckpoint *checkpoint);

/*
 * Looks the subscription up again in the same way.  Call it once the head is
 * known, so that no event is delivered which was written after a pause.
 */
extern SyncsubSubscription *syncsub_run_recheck(SyncsubRun *run,
												SyncsubMayFeed may_feed);

/* Updates the progress.  The first call starts the clock. */
extern void syncsub_run_measure(SyncsubRun *run, int64 done, int64 total);

syncsub_noreturn extern void syncsub_run_refuse_cancelled(
	const SyncsubRun *run);

/*
 * Takes steps until the transaction can commit, and returns what the last one
 * did.  Raises if a deferred constraint cannot be satisfied.  The cache must be
 * pinned.
 */
extern SyncsubStep syncsub_run_transaction(SyncsubRun *run,
										   SyncsubStep (*take_step)(void *),
										   void *arg);

#endif /* SYNCSUB_REPLAY_RUN_H */
