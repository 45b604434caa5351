/*-------------------------------------------------------------------------
 *
 * handover.c
 *	  Handing a subscription back to live delivery, with no gap and no overlap.
 *
 * The last batch of a rebuild or catch-up runs with writers locked out, and
 * sets the state to "running" in the same transaction.  Writers queue behind
 * the request for that lock, so the request is given up after a short timeout,
 * which grows only as far as the writers' own transactions force it to.
 *
 * An asynchronous subscription needs no lock, because the worker simply goes on
 * from its checkpoint.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"

#include "pool/request.h"
#include "replay/handover.h"
#include "store/head.h"
#include "store/position.h"
#include "store/writers_lock.h"
#include "subscription/catalog.h"
#include "subscription/model.h"

#define FIRST_TIMEOUT_MS 25
#define MAX_TIMEOUT_STEP_MS 1000

static bool
has_locked_writers(const SyncsubHandover *handover)
{
	return FullTransactionIdEquals(handover->locked_in,
								   GetTopFullTransactionId());
}

static bool
try_to_lock_writers(SyncsubHandover *handover,
					const SyncsubSubscription *subscription)
{
	/*
	 * Lock the rows first, so that we never keep writers out while we wait for
	 * an uncommitted pause or stop.
	 */
	syncsub_model_lock(subscription->model, true);
	syncsub_catalog_lock_if_exists(subscription->id, true);
	handover->lock_timeout_ms = Max(handover->lock_timeout_ms,
									FIRST_TIMEOUT_MS);
	if (!syncsub_writers_try_lock_exclusive(handover->lock_timeout_ms))
	{
		handover->lock_timeout_ms += Min(handover->lock_timeout_ms / 4,
										 MAX_TIMEOUT_STEP_MS);
		return false;
	}
	handover->locked_in = GetTopFullTransactionId();
	handover->locked_at = GetCurrentTimestamp();
	return true;
}

int64
syncsub_handover_begin_step(SyncsubHandover *handover,
							const SyncsubSubscription *subscription, bool now)
{
	bool locked_out = handover->in_one_transaction ||
					  has_locked_writers(handover);

	if (!locked_out && !subscription->async && (handover->near_end || now))
		locked_out = try_to_lock_writers(handover, subscription);
	handover->ready = locked_out || subscription->async;

	/*
	 * With no other writer open, every position that has been drawn is settled.
	 */
	Assert(!locked_out || syncsub_writers_are_locked_out());
	return locked_out ? syncsub_position_last() : syncsub_head_compute();
}

bool
syncsub_handover_try_finish(SyncsubHandover *handover,
							const SyncsubSubscription *subscription,
							bool batch_reaches_head, bool changes_projection)
{
	SyncsubState state = SYNCSUB_RUNNING;
	SyncsubModel model;

	handover->near_end = batch_reaches_head;
	if (!handover->ready || !batch_reaches_head)
		return false;

	model = syncsub_model_lock(subscription->model, true);
	if (model.state == SYNCSUB_MODEL_STOPPED &&
		model.changed_by != handover->model_version)
		state = SYNCSUB_STOPPED;

	/*
	 * Writing the row also fails the writers whose snapshots lack our changes.
	 */
	if (changes_projection || state != subscription->state)
		syncsub_catalog_set_state(subscription->number, state);

	if (subscription->async)
		syncsub_worker_request();
	return true;
}

SyncsubStep
syncsub_handover_end_step(const SyncsubHandover *handover)
{
	if (handover->near_end)
		return handover->ready ? SYNCSUB_STEP_FINISHED : SYNCSUB_STEP_AT_HEAD;
	if (has_locked_writers(handover) &&
		!TimestampDifferenceExceeds(handover->locked_at, GetCurrentTimestamp(),
									SYNCSUB_BATCH_MS))
		return SYNCSUB_STEP_KEEP_LOCK;
	return SYNCSUB_STEP_MORE;
}
