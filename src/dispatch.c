/*-------------------------------------------------------------------------
 *
 * dispatch.c
 *	  Picking the recipients of newly stored events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "dispatch.h"
#include "flight.h"

void
syncsub_dispatch(const SyncsubBatch *batch)
{
	SyncsubRegistry *registry = syncsub_registry();

	syncsub_flight_add_call(batch->count);
	if (registry->all == NIL)
		return;

	for (int i = 0; i < batch->count; i++)
	{
		SyncsubEvent *event = &batch->events[i];
		List *typed = syncsub_registry_for_type(registry,
												event->values[EVENT_TYPE]);
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		if (typed == NIL && registry->untyped == NIL)
			continue;
		syncsub_flight_add_event(event);
		foreach(cell, typed)
			syncsub_flight_add_recipient(lfirst(cell));
		foreach(cell, registry->untyped)
			syncsub_flight_add_recipient(lfirst(cell));
	}
}
