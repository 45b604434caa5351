/*-------------------------------------------------------------------------
 *
 * batch.h
 *	  Delivering one batch of stored events, and choosing where the next one
 *	  ends.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_BATCH_H
#define SYNCSUB_REPLAY_BATCH_H

#include "delivery/queue.h"
#include "replay/backlog.h"

/*
 * Batches are sized to take about this long, because the last one of a rebuild
 * or catch-up locks writers out.
 */
#define SYNCSUB_BATCH_MS 40

/* What is learnt from one batch for the next.  Start with zeroes. */
typedef struct SyncsubBatcher
{
	int size;
	int steady; /* so many more batches are not to grow */

	/*
	 * These describe the current transaction, or the one that has just failed.
	 */
	int64 count;	 /* of all the events that it has fetched */
	int first_count; /* of those in its first batch, which spans these positions */
	int64 first_position;
	int64 first_end;

	/* The count when a deferred constraint first failed, or 0. */
	int64 violated_after;
	int64 failed_at; /* the event on which the handler raised, or 0 */

	bool unfinished; /* its last batch has ended inside a write */

	/* These get around a failure.  A position of 0 means none. */
	int64 stop_before;	 /* the handler raises on this event */
	int64 suspect_up_to; /* an event up to here violates a constraint */
	bool split_writes;
} SyncsubBatcher;

extern void syncsub_batch_begin_transaction(SyncsubBatcher *batcher);

/* Returns where the next batch is to end. */
extern SyncsubCut syncsub_batch_cut(const SyncsubBatcher *batcher);

/* The transaction must be at READ COMMITTED, and the cache pinned. */
extern void syncsub_batch_deliver(SyncsubBatcher *batcher,
								  SyncsubSubscription *subscription,
								  const SyncsubBacklog *backlog,
								  SyncsubDeliveryKind kind);

/*
 * Notes that the transaction has committed.  Returns true while a search for
 * the event that violates a constraint goes on.
 */
extern bool syncsub_batch_committed(SyncsubBatcher *batcher);

/*
 * Notes that it has failed.  Returns true if the next batch is to search
 * further.
 */
extern bool syncsub_batch_failed(SyncsubBatcher *batcher,
								 const SyncsubSubscription *subscription,
								 const ErrorData *error);

/* Forgets what was planned to get around a failure. */
extern void syncsub_batch_start_afresh(SyncsubBatcher *batcher);

/* Returns the position of the event that the failure is put down to, or 0. */
extern int64 syncsub_batch_failed_position(const SyncsubBatcher *batcher);

#endif /* SYNCSUB_REPLAY_BATCH_H */
