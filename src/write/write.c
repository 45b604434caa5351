/*-------------------------------------------------------------------------
 *
 * write.c
 *	  The write path: append, dispatch, deliver.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "delivery/callback.h"
#include "delivery/deliver.h"
#include "write/last_position.h"
#include "store/replica.h"
#include "subscription/worker_start.h"
#include "subscription/exclusive_lock.h"
#include "write/write.h"
#include "store/writers_lock.h"

static void
run_side_effect(const SyncsubWrite *write, int call)
{
	if (syncsub_flight_call_failed(call))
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
 * A turn is never waited for with the stream's lock.  Waiting out the stream's
 * holder first leaves that one free to take the turn from a handler.
 */
static SyncsubRegistry *
begin_append(SyncsubWrite *write)
{
	while (syncsub_append_begin(&write->append))
	{
		SyncsubRegistry *registry = syncsub_registry();
		List *turns = write->route == SYNCSUB_ATOMIC ?
						  syncsub_missing_turns(registry,
												&write->append.batch) :
						  NIL;

		if (turns == NIL)
			return registry;
		syncsub_append_withdraw(&write->append);
		syncsub_take_turns(turns);
	}
	return NULL;
}

static void
write_in_flight(void *arg)
{
	SyncsubWrite *write = arg;
	SyncsubAppend *append = &write->append;

	SyncsubRegistry *registry;

	syncsub_require_origin("writing");
	syncsub_flight_admit(append->batch.count);
	syncsub_join_writers();
	registry = begin_append(write);
	write->stored = registry != NULL;
	write->pending = NIL;
	if (write->stored)
	{
		int call;

		syncsub_append_finish(append);
		syncsub_remember_position(append->position);
		call = syncsub_flight_add_call(append->batch.count);
		write->pending = syncsub_dispatch(registry, &append->batch,
										  write->route);
		if (syncsub_registry()->background != NIL)
			syncsub_summon_worker();
		if (write->route == SYNCSUB_ATOMIC)
			syncsub_deliver_due();

		/* Only now, so that what a trigger appends is delivered in its turn. */
		syncsub_insert_close(&append->insert);
		if (write->route == SYNCSUB_ATOMIC && OidIsValid(write->side_effect))
			run_side_effect(write, call);
	}
	syncsub_remember_position(append->position);
}

void
syncsub_write(SyncsubWrite *write)
{
	syncsub_flight_run(write_in_flight, write);
}
