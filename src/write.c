/*-------------------------------------------------------------------------
 *
 * write.c
 *	  The write path: append, dispatch, deliver.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "callback.h"
#include "deliver.h"
#include "lastcall.h"
#include "lock.h"
#include "turn.h"
#include "write.h"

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

static void
write_in_flight(void *arg)
{
	SyncsubWrite *write = arg;
	SyncsubAppend *append = &write->append;

	syncsub_flight_admit(append->batch.count);
	syncsub_join_writers();
	if (write->route == SYNCSUB_ATOMIC)
		syncsub_take_turns(syncsub_missing_turns(&append->batch));

	write->pending = NIL;
	write->stored = syncsub_append(append);
	if (write->stored)
	{
		int call = syncsub_flight_add_call(append->batch.count);

		syncsub_remember_position(append->position);
		write->pending = syncsub_dispatch(&append->batch, write->route);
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
