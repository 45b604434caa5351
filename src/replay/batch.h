/*-------------------------------------------------------------------------
 *
 * batch.h
 *	  Feeding a subscription stored events, one batch at a time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_BATCH_H
#define SYNCSUB_REPLAY_BATCH_H

#include "access/transam.h"
#include "datatype/timestamp.h"

#include "delivery/queue.h"

/* Start with zeroes but for the first group. */
typedef struct SyncsubReplay
{
	int64 subscription;
	const char *id;
	SyncsubDeliveryKind kind; /* ASYNC, CATCH_UP or REBUILD */
	int64 run; /* from syncsub_checkpoint_take_over(); 0 in the worker */
	bool holds_writers; /* from the start, in one transaction */
	bool out_of_order;
	int64 total; /* for a catch-up, the number of misses */

	/* An event to record as failed instead of delivering it, and why. */
	int64 skip_position;
	char *skip_error;

	const SyncsubHandler *handler; /* that the latest step used */
	int batch_size;
	int attempted;		   /* events in the latest batch, even if it failed */
	int64 first_attempted; /* position */
	int64 checkpoint;
	int64 done;
	int64 rate;

	/* Private. */
	TimestampTz started_at;
	int64 done_at_start;
	bool order_checked;
	bool near_end;

	TimestampTz held_since; /* when it got the writers */
	FullTransactionId held_in;
	int patience_ms;
} SyncsubReplay;

typedef enum SyncsubStep
{
	SYNCSUB_STEP_MORE,
	SYNCSUB_STEP_NEARLY,  /* more, best done without a commit in between */
	SYNCSUB_STEP_AT_HEAD, /* let open writers end before the next step */
	SYNCSUB_STEP_BUSY,	  /* the worker must not touch it now */
	SYNCSUB_STEP_FINISHED /* the subscription is running */
} SyncsubStep;

/*
 * Delivers one batch in the current transaction, which is at READ COMMITTED.
 * The cache must be pinned.
 */
extern SyncsubStep syncsub_replay_step(SyncsubReplay *replay);

#endif /* SYNCSUB_REPLAY_BATCH_H */
