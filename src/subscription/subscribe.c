/*-------------------------------------------------------------------------
 *
 * subscribe.c
 *	  Declaring subscriptions.
 *
 * A definition changes only while writers are locked out, so every write sees
 * either the old one or the new one from its start to its commit.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pg/xact.h"
#include "store/position.h"
#include "store/writers_lock.h"
#include "subscription/catalog.h"
#include "subscription/checkpoint.h"
#include "subscription/lifecycle.h"
#include "subscription/model.h"
#include "subscription/subscribe.h"
#include "subscription/worker_start.h"

static void
check_options(const SyncsubSubscription *subscription)
{
	if (subscription->required && subscription->skips)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a required subscription cannot skip errors"));
	if (subscription->required && subscription->async)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a required subscription cannot be asynchronous"));
}

/* Raises if a subscription with this id exists and may not be replaced. */
static SyncsubComparison
compare_with_stored(const SyncsubSubscription *subscription, bool replace)
{
	SyncsubComparison stored = syncsub_catalog_compare(subscription);

	if (stored.exists && !replace)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("subscription \"%s\" already exists", subscription->id),
				errhint("Pass replace => true to change its definition."));
	if (stored.exists && !stored.same_mode)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the mode of subscription \"%s\" cannot be replaced",
					   subscription->id),
				errhint("Cancel it, and subscribe again."));
	return stored;
}

/*
 * Writers must not wait for a transaction that pauses or stops, nor it for them,
 * not even through us.  So we neither keep a row while waiting for the writers,
 * nor keep writers out while waiting for a row, unless such a transaction is
 * open already.
 */
static void
lock_writers_and_rows(const SyncsubSubscription *subscription)
{
	syncsub_writers_lock_exclusive();
	if (syncsub_model_try_lock(subscription->model) &&
		syncsub_catalog_lock_if_exists(subscription->id, false))
		return;
	syncsub_writers_unlock_exclusive();
	syncsub_model_lock(subscription->model, true);
	syncsub_catalog_lock_if_exists(subscription->id, true);
	syncsub_writers_lock_exclusive();
}

static void
create(SyncsubSubscription *subscription, bool model_is_stopped)
{
	int64 number;

	subscription->state = model_is_stopped ? SYNCSUB_STOPPED : SYNCSUB_RUNNING;
	if (subscription->replays)
		subscription->state = SYNCSUB_REBUILDING;
	number = syncsub_catalog_insert(subscription);
	if (subscription->replays || subscription->async)
	{
		/* The last position marks the moment of subscribing. */
		Assert(syncsub_writers_are_locked_out());
		syncsub_checkpoint_create(
			number, subscription->replays ? 0 : syncsub_position_last());
		syncsub_worker_request();
	}
}

void
syncsub_subscription_declare(SyncsubSubscription *subscription, bool replace)
{
	const char *model_state;
	SyncsubComparison stored;

	check_options(subscription);
	if (compare_with_stored(subscription, replace).same_definition)
		return;

	/* A fixed snapshot would hide the writers' events from a backfill. */
	syncsub_require_read_committed("subscribing");

	/* We may have waited for another subscriber, so compare again. */
	lock_writers_and_rows(subscription);
	stored = compare_with_stored(subscription, replace);
	if (stored.same_definition)
		return;

	model_state = syncsub_model_lock(subscription->model, true);
	syncsub_model_require_open(subscription->model, model_state);
	syncsub_lifecycle_sweep();
	if (stored.exists)
		syncsub_catalog_replace(subscription);
	else
		create(subscription, strcmp(model_state, "stopped") == 0);
}
