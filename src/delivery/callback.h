/*-------------------------------------------------------------------------
 *
 * callback.h
 *	  Functions that a caller passes to one call, and that run as the caller.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_DELIVERY_CALLBACK_H
#define SYNCSUB_DELIVERY_CALLBACK_H

#include "catalog/pg_proc.h"
#include "utils/jsonb.h"

#include "event/event.h"
#include "subscription/checkpoint.h"

typedef struct SyncsubDecider
{
	Oid oid;
	bool takes_history; /* rather than the stream's id */
} SyncsubDecider;

/*
 * These raise unless the function has the right signature, and we may call it.
 */
extern Oid syncsub_check_side_effect(Oid oid);
extern SyncsubDecider syncsub_check_decider(Oid oid);
extern Form_pg_proc syncsub_check_reset(Oid oid);

extern void syncsub_call_side_effect(Oid function, const SyncsubBatch *batch);

/* Returns NULL for no events, whether the decider says so in SQL or in JSON. */
extern Jsonb *syncsub_call_decider(Oid function, Datum basis, Jsonb *command);

/*
 * Returns the reset function that a rebuild was given, and switches to the role
 * that gave it, until syncsub_role_restore().
 */
extern Oid syncsub_enter_named_reset(const SyncsubCheckpoint *checkpoint,
									 SyncsubSavedRole *saved);

/* These reset a whole projection, and each stream of a list of "text *". */
extern void syncsub_call_reset(Oid function);
extern void syncsub_call_reset_each(Oid function, List *streams);

/*
 * Raises while a stream is being reset, as its events have been read already.
 */
extern void syncsub_refuse_in_reset(void);

#endif /* SYNCSUB_DELIVERY_CALLBACK_H */
