/*-------------------------------------------------------------------------
 *
 * checkpoint.h
 *	  How far each subscription has got with events that were stored earlier.
 *
 * This is kept out of the subscription's own row, so that a switch never waits
 * for a batch.  Whoever feeds a subscription locks its row here for each batch,
 * and moves the checkpoint in the transaction that runs the handler.
 * Lock it before the subscription's row.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_CHECKPOINT_H
#define SYNCSUB_SUBSCRIPTION_CHECKPOINT_H

typedef struct SyncsubCheckpoint
{
	int64 checkpoint;
	int64 run;			/* rises when a rebuild or catch-up takes over */
	char *reset_schema; /* of the function that a rebuild has yet to call */
	char *reset_name;
} SyncsubCheckpoint;

/* Gives a new subscription its row. */
extern void syncsub_checkpoint_create(int64 subscription, int64 checkpoint);

/* Locks and reads the row.  False if it is gone, or busy and not waited for. */
extern bool syncsub_checkpoint_lock(int64 subscription, bool wait,
									SyncsubCheckpoint *progress);

/* Takes over from any other run, and returns the new run's number. */
extern int64 syncsub_checkpoint_take_over(int64 subscription);

/* Goes back to the start, with a reset to be called first, or none. */
extern void syncsub_checkpoint_rewind(int64 subscription,
									  const char *reset_schema,
									  const char *reset_name);

/* Records a batch, which clears any problem.  A total of 0 ends the report. */
extern void syncsub_checkpoint_save(int64 subscription, int64 checkpoint,
									int64 done, int64 total, int64 rate);

extern void syncsub_checkpoint_report_problem(int64 subscription,
											  const char *problem);

/* The checkpoint as last committed, whatever the snapshot. */
extern int64 syncsub_checkpoint_latest(int64 subscription);

#endif /* SYNCSUB_SUBSCRIPTION_CHECKPOINT_H */
