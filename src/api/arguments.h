/*-------------------------------------------------------------------------
 *
 * arguments.h
 *	  Unpacking and checking the arguments of SQL-callable functions.
 *
 * No function that users call is STRICT: a NULL where a value is needed is an
 * error, never a write that silently did not happen.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_API_ARGUMENTS_H
#define SYNCSUB_API_ARGUMENTS_H

#include "datatype/timestamp.h"
#include "fmgr.h"
#include "utils/tuplestore.h"

#include "event/event.h"

/* Raises if the argument is NULL. */
extern Datum syncsub_arg(FunctionCallInfo fcinfo, int n, const char *name);

/*
 * These return a stream id or the like, which is not NULL, empty or too long.
 */
extern text *syncsub_arg_name(FunctionCallInfo fcinfo, int n, const char *name);
extern char *syncsub_arg_string(FunctionCallInfo fcinfo, int n,
								const char *name);

/* Returns one or more such names, or NULL if the argument is. */
extern ArrayType *syncsub_arg_names(FunctionCallInfo fcinfo, int n,
									const char *name);

/* Returns a version, position or count, which is not negative. */
extern int64 syncsub_arg_count(FunctionCallInfo fcinfo, int n, const char *name,
							   int64 if_null);

/* Accepts one of two words, in any case, and tells whether it is the second. */
extern bool syncsub_arg_choice(FunctionCallInfo fcinfo, int n, const char *name,
							   const char *first, const char *second);

/* Returns the length of an interval, which is not negative. */
extern int64 syncsub_arg_microseconds(FunctionCallInfo fcinfo, int n,
									  const char *name);

/* Returns the time at which an interval will have passed. */
extern TimestampTz syncsub_arg_deadline(FunctionCallInfo fcinfo, int n,
										const char *name);

/* Tells whether a procedure was called from a place where it may commit. */
extern bool syncsub_call_may_commit(FunctionCallInfo fcinfo);

/* Sets up the result of a function that returns SETOF syncsub_event. */
extern Tuplestorestate *syncsub_begin_events_result(FunctionCallInfo fcinfo);

/* Adds an event to that result, in today's shape. */
extern void syncsub_return_event(SyncsubEvent *event, void *fcinfo);

#endif /* SYNCSUB_API_ARGUMENTS_H */
