/*-------------------------------------------------------------------------
 *
 * batch.h
 *	  Delivering one batch of stored events, and choosing the size of the next.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_BATCH_H
#define SYNCSUB_REPLAY_BATCH_H

#include "delivery/queue.h"

/* Batches are sized to take about this long, as the last one keeps writers out. */
#define SYNCSUB_BATCH_MS 40

/* What a caller is to do after one step of feeding a subscription. */
typedef enum SyncsubStep
{
	SYNCSUB_STEP_MORE,	  /* commit, and take another step */
	SYNCSUB_STEP_NEARLY,  /* take another, if possible without a commit */
	SYNCSUB_STEP_AT_HEAD, /* commit, and let open writers end first */
	SYNCSUB_STEP_BUSY,	  /* the worker must leave it alone for now */
	SYNCSUB_STEP_FINISHED /* commit; live delivery has taken over */
} SyncsubStep;

/* What is learnt from one batch for the next.  Start with zeroes. */
typedef struct SyncsubBatcher
{
	int size;

	/* These describe the latest batch, even if it failed. */
	int attempted;
	int64 first_position;

	/* This event is to be recorded as failed instead of delivered. */
	int64 skip_position;
	char *skip_error;
} SyncsubBatcher;

/* Returns how many events to fetch for the next batch. */
extern int syncsub_batch_size(SyncsubBatcher *batcher,
							  const SyncsubSubscription *subscription);

/* The transaction must be at READ COMMITTED, and the cache pinned. */
extern void syncsub_batch_deliver(SyncsubBatcher *batcher,
								  SyncsubSubscription *subscription,
								  SyncsubBatch batch, SyncsubDeliveryKind kind);

/*
 * After a batch has been rolled back, plans one that gets further.  Returns false
 * if there is none, and the same batch has to be tried again later.
 */
extern bool syncsub_batch_work_around(SyncsubBatcher *batcher,
									  const SyncsubSubscription *subscription,
									  const ErrorData *error, bool at_commit);

#endif /* SYNCSUB_REPLAY_BATCH_H */
