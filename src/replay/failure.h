/*-------------------------------------------------------------------------
 *
 * failure.h
 *	  Recording a failed delivery: as a miss, or as a problem of the whole
 *	  subscription.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_FAILURE_H
#define SYNCSUB_REPLAY_FAILURE_H

#include "replay/batch.h"
#include "subscription/checkpoint.h"

typedef struct SyncsubFailure
{
	int64 position; /* of the event at fault, or 0 if none is */
	int sqlstate;
	const char *message;
	const char *context; /* for the log; may be NULL */
	bool is_attempt;	 /* it is not a deadlock, an interruption or the like */

	/* Microseconds, in place of the back-off; may be NULL. */
	const int64 *retry_after;
} SyncsubFailure;

/*
 * Describes the error of a batch that has been rolled back, given the result of
 * syncsub_timeout_reset().
 */
extern SyncsubFailure syncsub_failure_describe(const SyncsubBatcher *batcher,
											   const ErrorData *error,
											   int exceeded);

/*
 * Records the failure as a miss, so that other streams can go on, and returns
 * the event's stream.  Returns NULL if it has to hold up the subscription
 * instead.  The caller has locked the event's partition, and no erasure may
 * have come since the failure.
 */
extern text *syncsub_failure_set_aside(SyncsubSubscription *subscription,
									   const SyncsubFailure *failure);

/* Puts the subscription off, given its locked checkpoint. */
extern void syncsub_failure_hold_up(SyncsubSubscription *subscription,
									const SyncsubCheckpoint *checkpoint,
									const SyncsubFailure *failure);

#endif /* SYNCSUB_REPLAY_FAILURE_H */
