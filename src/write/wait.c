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
#include "pool/announce.h"
#include "pool/request.h"
#include "pull/view.h"
#include "store/feed.h"
#include "store/replica.h"
#include "store/restore.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/checkpoint.h"
#include "subscription/holds.h"
#include "subscription/misses.h"
#include "write/wait.h"

typedef struct Wait
{
	const char *id;
	int64 position;
	bool exact; /* is it for the event at that position, or for all up to it? */
	bool reached;
} Wait;

/* Only consumers move a pull subscription's checkpoint, so it may be behind. */
static bool
has_passed(const SyncsubSubscription *subscription, int64 position)
{
	return !subscription->async ||
		   syncsub_checkpoint_latest(subscription->number).position >=
			   position ||
		   (subscription->pull &&
			syncsub_pull_done_up_to(subscription->number) >= position);
}

static void
look(void *arg)
{
	Wait *wait = arg;
	bool restoring = syncsub_restore_blocks_us();
	const SyncsubSubscription *subscription = syncsub_cache_find_id(wait->id);

	if (subscription == NULL)
		syncsub_refuse_unknown_subscription(wait->id);
	if (!restoring && subscription->state == SYNCSUB_RUNNING &&
		has_passed(subscription, wait->position))
		wait->reached =
			wait->exact ?
				!syncsub_misses_contain(subscription->number, wait->position) :
				!syncsub_holds_will_retry(subscription->number, wait->position);
	if (!wait->reached && syncsub_cache()->background != NIL)
		(void) syncsub_worker_ask();
}

bool
syncsub_subscription_wait(const char *id, int64 position, TimestampTz deadline)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub wait", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Wait wait = {id, position, position != SYNCSUB_WAIT_FOR_ALL};

	syncsub_refuse_on_replica("syncsub_wait()");
	syncsub_pool_start();
	syncsub_announce_timers();
	if (!wait.exact)
		wait.position = syncsub_feed_last_committed();
	do
	{
		MemoryContextReset(context);
		syncsub_cache_with_pin(look, &wait);
	} while (!wait.reached && syncsub_sleep_before(deadline));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return wait.reached;
}
