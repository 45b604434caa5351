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
#include "store/head.h"
#include "store/replica.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/checkpoint.h"
#include "subscription/wait.h"
#include "subscription/worker_start.h"

static bool
has_reached(const char *id, int64 position)
{
	const SyncsubSubscription *subscription = syncsub_cache_find_id(id);

	if (subscription == NULL)
		syncsub_refuse_unknown_subscription(id);
	if (subscription->state == SYNCSUB_RUNNING &&
		(!subscription->async ||
		 syncsub_checkpoint_latest(subscription->number).position >= position))
		return true;
	syncsub_worker_request_if_needed();
	return false;
}

bool
syncsub_subscription_wait(const char *id, int64 position, TimestampTz deadline)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub wait", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool reached;

	syncsub_refuse_on_replica("syncsub_wait()");
	if (position == SYNCSUB_WAIT_FOR_ALL)
		position = syncsub_head_compute();
	while (!(reached = has_reached(id, position)) &&
		   syncsub_sleep_before(deadline))
		MemoryContextReset(context);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return reached;
}
