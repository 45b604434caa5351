/*-------------------------------------------------------------------------
 *
 * handover.h
 *	  Handing a subscription back to live delivery, with no gap and no overlap.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_HANDOVER_H
#define SYNCSUB_REPLAY_HANDOVER_H

#include "access/transam.h"

#include "replay/run.h"

/* Start with zeroes but for the first field. */
typedef struct SyncsubHandover
{
	bool in_one_transaction; /* which has locked writers out from the start */

	bool ready;	   /* may the current step be the last? */
	bool near_end; /* did the latest batch reach the head? */
	int lock_timeout_ms;
	FullTransactionId locked_in;
	TimestampTz locked_at;
} SyncsubHandover;

/*
 * Begins a step.  If the end is near, or "now" is set, it tries to lock writers out.
 * Sets "ready", and returns the position up to which the step may deliver.
 */
extern int64 syncsub_handover_begin_step(
	SyncsubHandover *handover, const SyncsubSubscription *subscription,
	bool now);

/*
 * Sets the subscription running if this is the last batch, and says whether it is.
 * Call it before the delivery, so that what the handler appends is delivered live.
 */
extern bool syncsub_handover_try_finish(SyncsubHandover *handover,
										const SyncsubSubscription *subscription,
										bool batch_reaches_head);

/* Returns what is to follow a step that has delivered its batch. */
extern SyncsubStep syncsub_handover_end_step(const SyncsubHandover *handover);

#endif /* SYNCSUB_REPLAY_HANDOVER_H */
