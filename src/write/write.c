/*-------------------------------------------------------------------------
 *
 * write.c
 *	  The write path: append, route, deliver.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "delivery/callback.h"
#include "delivery/deliver.h"
#include "event/cause.h"
#include "pool/announce.h"
#include "store/replica.h"
#include "store/restore.h"
#include "store/upcast.h"
#include "store/writers_lock.h"
#include "subscription/exclusive_lock.h"
#include "write/forget.h"
#include "write/last_position.h"
#include "write/write.h"

static void
run_side_effect(const SyncsubWrite *write, int call)
{
	if (syncsub_queue_call_failed(call))
		ereport(
			WARNING,
			errmsg("the side effect was not run, because a handler failed"));
	else
		syncsub_call_side_effect(write->side_effect, &write->append.batch);
}

/*
 * Returns the subscriptions that count for this call, or NULL if it has nothing
 * to store.  They are picked once the call has its stream: any earlier, and a
 * writer that waited could deliver an event after one that a pause held back.
 *
 * An exclusive subscription's lock is never waited for with the stream's lock.
 * But the stream's holder is waited for first, so that a handler in its
 * transaction can still take the subscription's lock.
 */
static SyncsubCache *
begin_append(SyncsubWrite *write)
{
	while (syncsub_append_begin(&write->append))
	{
		SyncsubCache *cache = syncsub_cache();
		List *exclusive = write->route == SYNCSUB_ATOMIC ?
							  syncsub_exclusive_locks_needed(
								  cache, &write->append.batch) :
							  NIL;

		if (unlikely(write->append.locks.stream.rewritten))
			syncsub_forget_check_snapshot(&write->append.locks.stream);

		if (exclusive == NIL)
			return cache;
		syncsub_append_suspend(&write->append);
		syncsub_exclusive_lock_all(exclusive);
	}
	return NULL;
}

static void
append_and_deliver(void *arg)
{
	SyncsubWrite *write = arg;
	SyncsubAppend *append = &write->append;
	SyncsubCache *cache;

	syncsub_refuse_on_replica("writing");
	syncsub_refuse_during_restore("writing");
	syncsub_queue_check_append(append->batch.count);
	syncsub_refuse_in_reset();
	syncsub_announce_timers();
	syncsub_writers_lock_shared();
	cache = begin_append(write);
	write->stored = cache != NULL;
	write->pending = NIL;
	if (write->stored)
	{
		int call;

		if (write->route != SYNCSUB_IMPORT)
			syncsub_cause_pass_on(syncsub_queue_to_inherit(), &append->batch);
		syncsub_append_insert(append);

		/*
		 * Only now is it known to be no retry, and may an upcast run.  The
		 * batch has today's shape from here on.
		 */
		if (write->route != SYNCSUB_IMPORT)
			syncsub_require_fit(&append->batch);
		syncsub_last_position_set(append->position);
		call = syncsub_queue_add_call(append->batch.count);
		write->pending = syncsub_route(cache, &append->batch, write->route);
		syncsub_route_to_workers(&append->batch);
		if (write->route == SYNCSUB_ATOMIC)
			syncsub_deliver_due();

		/*
		 * Users' triggers fire last, so that what they append is delivered in
		 * order.
		 */
		syncsub_insert_close(&append->insert);
		if (write->route == SYNCSUB_ATOMIC && OidIsValid(write->side_effect))
			run_side_effect(write, call);
	}
	syncsub_last_position_set(append->position);
}

void
syncsub_write(SyncsubWrite *write)
{
	syncsub_queue_run(append_and_deliver, write);
}

static void
route_as_import(void *event)
{
	SyncsubBatch batch = {event, 1};

	(void) syncsub_route(syncsub_cache(), &batch, SYNCSUB_IMPORT);
	syncsub_route_to_workers(&batch);
}

void
syncsub_write_count_as_import(SyncsubEvent *event)
{
	syncsub_queue_run(route_as_import, event);
}
