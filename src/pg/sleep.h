/*-------------------------------------------------------------------------
 *
 * sleep.h
 *	  Waiting by looking again and again.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_SLEEP_H
#define SYNCSUB_PG_SLEEP_H

#include "datatype/timestamp.h"
#include "fmgr.h"

/* The time at which an argument's interval will have passed. */
extern TimestampTz syncsub_arg_deadline(FunctionCallInfo fcinfo, int n,
										const char *name);

/* Sleeps, and can be cancelled. */
extern void syncsub_sleep(long milliseconds);

/*
 * Sleeps for a moment, unless the deadline has passed.  Returns whether it did.
 */
extern bool syncsub_sleep_before(TimestampTz deadline);

#endif /* SYNCSUB_PG_SLEEP_H */
