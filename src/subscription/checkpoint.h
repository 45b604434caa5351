/*-------------------------------------------------------------------------
 *
 * checkpoint.h
 *	  How far each subscription has got with events that were stored earlier.
 *
 * This is kept in syncsub_progress and not in the subscription's own row, so
 * that pausing never waits for a batch.  Whoever feeds a subscription locks its
 * row here for each batch, and moves the checkpoint in the transaction that
 * runs the handler.  Lock this row before the subscription's.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_CHECKPOINT_H
#define SYNCSUB_SUBSCRIPTION_CHECKPOINT_H

#include "utils/array.h"

#include "pg/back_off.h"
#include "subscription/subscription.h"

typedef struct SyncsubCheckpoint
{
	int64 position;		/* every partition has got this far */
	int64 run;			/* rises when a rebuild or catch-up takes over */
	char *reset_schema; /* of the function that a rebuild has yet to call */
	char *reset_name;
	char *reset_role; /* who has named it; NULL if that was with 0.1.0 */

	/*
	 * A rebuild stream by stream has done those up to this one, in byte order.
	 * It is empty at the start, and NULL without such a rebuild.
	 */
	text *last_stream;
	int64 done;

	char *problem;
	int64 failed_at; /* the event that holds everything up, if that is known */
	SyncsubRetry retry;
	int64 seen_up_to; /* a rebuild's deliveries beyond this are first ones */

} SyncsubCheckpoint;

/* What syncsub_status shows of a rebuild or catch-up. */
typedef struct SyncsubProgress
{
	int64 done;
	int64 total;
	int64 rate;
} SyncsubProgress;

/* Gives a new subscription its row. */
extern void syncsub_checkpoint_create(int64 subscription, int64 position,
									  int64 seen_up_to);

/*
 * Locks and reads the row.  Returns false if it is gone, or busy and not waited
 * for.
 */
extern bool syncsub_checkpoint_lock(int64 subscription, bool wait,
									SyncsubCheckpoint *checkpoint);

/*
 * Reads the row as last committed, whatever the snapshot.  Without one, all is
 * zero.
 */
extern SyncsubCheckpoint syncsub_checkpoint_latest(int64 subscription);

/* Takes over from any other run, and returns the new run's number. */
extern int64 syncsub_checkpoint_take_over(int64 subscription);

/* Goes back to the start, with a reset function to be called first. */
extern void syncsub_checkpoint_rewind(int64 subscription, int64 seen_up_to,
									  const char *reset_schema,
									  const char *reset_name);
extern void syncsub_checkpoint_note_reset(int64 subscription);

/* Records a batch, which clears any failure.  The progress may be NULL. */
extern void syncsub_checkpoint_save(int64 subscription, int64 position,
									const SyncsubProgress *progress);

/* Records a failed attempt, in the row that the caller has locked. */
extern void syncsub_checkpoint_fail(int64 subscription, const char *problem,
									int64 failed_at, SyncsubRetry retry);

/* Writes the row as it is. */
extern void syncsub_checkpoint_touch(int64 subscription);

/*
 * For erasure: waits for sessions' batches, and clears the stored error
 * messages.
 */
extern void syncsub_checkpoint_clear_problems(void);

/* Deletes the rows of these subscriptions, but for those that are locked. */
extern void syncsub_checkpoint_delete_idle(ArrayType *subscriptions);

/*
 * Moves the checkpoint forward, unless the row is busy or a fixed snapshot
 * cannot see it.
 */
extern void syncsub_checkpoint_try_raise(int64 subscription, int64 position);

/*
 * Begins a rebuild stream by stream.  Without a name, it calls the configured
 * reset function.
 */
extern void syncsub_checkpoint_begin_streams(int64 subscription,
											 const char *reset_schema,
											 const char *reset_name);

/* Records a batch of that rebuild, or its end. */
extern void syncsub_checkpoint_save_stream(int64 subscription,
										   const text *last_stream,
										   const SyncsubProgress *progress);
extern void syncsub_checkpoint_end_streams(int64 subscription);

/* Keeps the name of a deleted stream, or with NULL of any, out of the rows. */
extern void syncsub_checkpoint_forget_stream(const text *stream);

/*
 * Raises 40001 if a fixed snapshot is older than the subscription's row, or
 * than the rebuild of a stream, which may be NULL.
 */
extern void syncsub_checkpoint_check_snapshot(SyncsubSubscription *subscription,
											  const text *stream);

#endif /* SYNCSUB_SUBSCRIPTION_CHECKPOINT_H */
