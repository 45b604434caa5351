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

/*
 * These raise unless the function has the right signature, and we may call it.
 */
extern Oid syncsub_check_side_effect(Oid oid);
extern Oid syncsub_check_decider(Oid oid);
extern Form_pg_proc syncsub_check_reset(Oid oid);

extern void syncsub_call_side_effect(Oid function, const SyncsubBatch *batch);

/* Returns NULL for no events, whether the decider says so in SQL or in JSON. */
extern Jsonb *syncsub_call_decider(Oid function, Datum history, Jsonb *command);

/*
 * A reset function is known by name, as another session may have to make the
 * call.
 */
extern void syncsub_call_reset(const char *schema, const char *name);

#endif /* SYNCSUB_DELIVERY_CALLBACK_H */
