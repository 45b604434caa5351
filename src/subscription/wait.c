/*-------------------------------------------------------------------------
 *
 * wait.c
 *	  Waiting until a subscription has got to a position.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pg/sleep.h"
#include "pool/request.h"
#include "store/feed.h"
#include "store/replica.h"
#include "store/restore.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/checkpoint.h"
#include "subscription/holds.h"
#include "subscription/misses.h"
#include "subscription/wait.h"

/*
 * With "exact", the event at that position must not have been missed.
 * Otherwise no event up to it may be waiting for a retry.
 */
static bool
has_reached(const char *id, int64 position, bool exact)
{
	bool restoring = syncsub_restore_blocks_us();
	const SyncsubSubscription *subscription = syncsub_cache_find_id(id);
	int64 number;

	if (subscription == NULL)
		syncsub_refuse_unknown_subscription(id);
	number = subscription->number;
	if (!restoring && subscription->state == SYNCSUB_RUNNING &&
		(!subscription->async ||
		 syncsub_checkpoint_latest(number).position >= position) &&
		(exact ? !syncsub_misses_contain(number, position) :
				 !syncsub_holds_will_retry(number, position)))
		return true;
	if (syncsub_cache()->background != NIL)
		(void) syncsub_worker_ask();
	return false;
}

bool
syncsub_subscription_wait(const char *id, int64 position, TimestampTz deadline)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub wait", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool exact = position != SYNCSUB_WAIT_FOR_ALL;
	bool reached;

	syncsub_refuse_on_replica("syncsub_wait()");
	syncsub_pool_start();
	if (!exact)
		position = syncsub_feed_last_committed();
	while (!(reached = has_reached(id, position, exact)) &&
		   syncsub_sleep_before(deadline))
		MemoryContextReset(context);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return reached;
}
