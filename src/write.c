/*-------------------------------------------------------------------------
 *
 * write.c
 *	  The write path: parse, append, dispatch.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "argument.h"
#include "deliver.h"
#include "dispatch.h"
#include "flight.h"
#include "lastcall.h"
#include "lock.h"
#include "parse.h"
#include "store.h"

static void
append_and_dispatch(void *arg)
{
	SyncsubAppend *append = arg;

	syncsub_flight_admit(append->batch.count);
	syncsub_join_writers();
	if (syncsub_append(append))
	{
		syncsub_remember_position(append->position);
		syncsub_dispatch(&append->batch);
		syncsub_deliver_due();

		/* Last, so that what a trigger appends is delivered in its turn. */
		syncsub_insert_close(&append->insert);
	}
	syncsub_remember_position(append->position);
}

PG_FUNCTION_INFO_V1(syncsub_execute);
Datum
syncsub_execute(PG_FUNCTION_ARGS)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub call", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SyncsubAppend append;

	PreventCommandIfReadOnly("syncsub_execute()");
	append.stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");
	append.batch = syncsub_parse_events(
		DatumGetJsonbP(syncsub_arg(fcinfo, 1, "events")));
	append.expected_version = syncsub_arg_count(fcinfo, 2, "expected_version",
												SYNCSUB_ANY_VERSION);
	syncsub_flight_run(append_and_dispatch, &append);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	PG_RETURN_INT64(append.version);
}
