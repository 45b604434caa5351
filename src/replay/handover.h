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

/* Start with zeroes but for the first two fields. */
typedef struct SyncsubHandover
{
	bool in_one_transaction;	 /* with writers locked out from its start */
	TransactionId model_version; /* a stop that is this old is overridden */

	bool ready; /* may the current step be the last? */

	bool near_end; /* did the latest batch reach the head? */
	int lock_timeout_ms;
	FullTransactionId locked_in;
	TimestampTz locked_at;
} SyncsubHandover;

/*
 * Begins a step.  If the end is near, or "now" is set, it tries to lock writers
 * out.  Sets "ready", and returns the position up to which the step may
 * deliver.
 */
extern int64 syncsub_handover_begin_step(
	SyncsubHandover *handover, const SyncsubSubscription *subscription,
	bool now);

/*
 * If this is the last batch, sets the subscription running, or stopped if its
 * model has been stopped meanwhile, and returns true.  Call it before the
 * delivery, so that what the handler appends is delivered live.
 */
extern bool syncsub_handover_try_finish(SyncsubHandover *handover,
										const SyncsubSubscription *subscription,
										bool batch_reaches_head,
										bool changes_projection);

/* Returns what is to follow a step that has delivered its batch. */
extern SyncsubStep syncsub_handover_end_step(const SyncsubHandover *handover);

#endif /* SYNCSUB_REPLAY_HANDOVER_H */
