/*-------------------------------------------------------------------------
 *
 * callback.h
 *	  Functions that a caller passes to one call, and that run as the caller.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_CALLBACK_H
#define SYNCSUB_CALLBACK_H

#include "fmgr.h"

#include "event.h"

/* The side effect that an argument names, if any.  Raises if it is unfit. */
extern Oid syncsub_arg_side_effect(FunctionCallInfo fcinfo, int n);

extern void syncsub_call_side_effect(Oid function, const SyncsubBatch *batch);

#endif /* SYNCSUB_CALLBACK_H */
