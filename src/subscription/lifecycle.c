/*-------------------------------------------------------------------------
 *
 * lifecycle.c
 *	  Pausing, resuming and cancelling subscriptions, singly or by model.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pool/request.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/checkpoint.h"
#include "subscription/exclusive_lock.h"
#include "subscription/lifecycle.h"
#include "subscription/misses.h"
#include "subscription/model.h"
#include "subscription/partitions.h"

bool
syncsub_lifecycle_switch(const char *id, SyncsubState to)
{
	int64 number;
	SyncsubState from = syncsub_catalog_lock(id, &number);

	if (from == SYNCSUB_REBUILDING)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" is being rebuilt", id),
			errhint(
				"If the rebuild was interrupted, syncsub_catch_up() continues it."));
	if (from == to)
		return false;
	syncsub_catalog_set_state(number, to);

	return true;
}

/*
 * Writers may be using a subscription's exclusive lock and its pending misses,
 * or adding misses.  Touching those could block them or wait for them, so they
 * are left for the sweep.
 */
static bool
cancel(const char *id, const char *model)
{
	ArrayType *numbers = syncsub_catalog_delete(id, model);

	if (numbers)
		syncsub_misses_delete_idle(numbers);
	return numbers != NULL;
}

bool
syncsub_lifecycle_cancel(const char *id)
{
	return cancel(id, NULL);
}

bool
syncsub_lifecycle_stop(const char *model)
{
	bool changed = syncsub_model_set_state(syncsub_model_lock(model, false),
										   SYNCSUB_MODEL_STOPPED);

	changed |= syncsub_catalog_switch_model(model, SYNCSUB_RUNNING,
											SYNCSUB_STOPPED);
	return changed;
}

bool
syncsub_lifecycle_start(const char *model)
{
	SyncsubModel locked = syncsub_model_lock(model, false);
	bool changed;

	syncsub_model_require_open(locked);
	changed = syncsub_model_set_state(locked, SYNCSUB_MODEL_RUNNING);
	changed |= syncsub_catalog_switch_model(model, SYNCSUB_STOPPED,
											SYNCSUB_RUNNING);

	return changed;
}

bool
syncsub_lifecycle_shutdown(const char *model)
{
	SyncsubModel locked = syncsub_model_lock(model, false);

	cancel(NULL, model);
	return syncsub_model_set_state(locked, SYNCSUB_MODEL_SHUTDOWN);
}

int64
syncsub_lifecycle_forget(const char *id, ArrayType *positions)
{
	int64 count = syncsub_misses_forget(syncsub_catalog_number(id), positions);

	if (syncsub_cache()->background != NIL)
		syncsub_worker_request();
	return count;
}

void
syncsub_lifecycle_sweep(void)
{
	ArrayType *numbers = syncsub_catalog_cancelled();

	Assert(syncsub_writers_are_locked_out());
	if (numbers == NULL)
		return;

	/* One that is in the middle of a batch is left for the next sweep. */
	syncsub_checkpoint_delete_idle(numbers);
	syncsub_partitions_delete_idle(numbers);
	numbers = syncsub_catalog_forget_cancelled();
	if (numbers == NULL)
		return;
	syncsub_exclusive_locks_delete(numbers);
	syncsub_misses_delete_all(numbers);
}
