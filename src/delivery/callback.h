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
#include "fmgr.h"
#include "utils/jsonb.h"

#include "event/event.h"

/* The side effect that an argument names, if any.  Raises if it is unfit. */
extern Oid syncsub_arg_side_effect(FunctionCallInfo fcinfo, int n);

extern void syncsub_call_side_effect(Oid function, const SyncsubBatch *batch);

/* The decider that an argument names.  Raises if it is unfit. */
extern Oid syncsub_arg_decider(FunctionCallInfo fcinfo, int n);

/* Returns NULL for no events, whether the decider says so in SQL or in JSON. */
extern Jsonb *syncsub_call_decider(Oid function, Datum history, Jsonb *command);

/* The reset function that an argument names.  Raises if it is unfit. */
extern Form_pg_proc syncsub_arg_reset(FunctionCallInfo fcinfo, int n);

/* It is known by name, as another session may have to make the call. */
extern void syncsub_call_reset(const char *schema, const char *name);

#endif /* SYNCSUB_DELIVERY_CALLBACK_H */
