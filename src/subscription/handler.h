/*-------------------------------------------------------------------------
 *
 * handler.h
 *	  Finding a subscription's handler, checking its rights, and calling it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_HANDLER_H
#define SYNCSUB_SUBSCRIPTION_HANDLER_H

#include "executor/spi.h"

#include "pg/function.h"
#include "pg/role.h"
#include "subscription/settings.h"
#include "subscription/sql_body.h"

typedef struct SyncsubHandler
{
	SyncsubFunction function;
	bool takes_array;
	SyncsubSettings settings;

	/* Start with zeroes. */
	SPIPlanPtr plan;
	SPIPlanPtr each_plan;
	SyncsubSqlBody *body;
	uint64 body_read_at;
} SyncsubHandler;

/* Describes a function that the current user wants as a handler, or raises. */
extern SyncsubHandler syncsub_handler_define(Oid function);

/* Returns why the handler cannot be called now, or NULL if it can. */
extern const char *syncsub_handler_problem(SyncsubHandler *handler);

/*
 * Switches to the role and settings of a handler that has no problem, until
 * syncsub_role_restore().  Repeating this for the next call is cheap.
 */
extern void syncsub_handler_enter(SyncsubHandler *handler,
								  SyncsubSavedRole *saved);

/* Calls the handler that has been entered. */
extern void syncsub_handler_call(SyncsubHandler *handler, Datum value);

/*
 * Calls an event handler for each element of an array, in one statement.
 * Counts the calls that have returned.
 */
extern void syncsub_handler_call_each(SyncsubHandler *handler, Datum array,
									  int *returned);

/* Frees the handler's plans. */
extern void syncsub_handler_forget(SyncsubHandler *handler);

#endif /* SYNCSUB_SUBSCRIPTION_HANDLER_H */
