/*-------------------------------------------------------------------------
 *
 * handler.h
 *	  Finding a subscription's handler, checking its rights, and calling it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_HANDLER_H
#define SYNCSUB_SUBSCRIPTION_HANDLER_H

#include "catalog/pg_proc.h"
#include "executor/spi.h"

#include "pg/role.h"
#include "subscription/settings.h"

/*
 * A subscription's handler.  It is known by name, because OIDs survive neither
 * a dump nor pg_upgrade.
 */
typedef struct SyncsubHandler
{
	char *schema;
	char *name;
	bool takes_array;
	char *search_path;
	SyncsubSettings settings;

	/* Start with zeroes. */
	Oid oid; /* this and the owner are known while there is no problem */
	Oid owner;
	uint64 checked_at;
	SPIPlanPtr plan;
	SPIPlanPtr each_plan;
} SyncsubHandler;

/*
 * Returns a function's catalog entry.  An error calls it by "role", say
 * "handler".
 */
extern Form_pg_proc syncsub_find_function(Oid function, const char *role);

/* Can it be called in an expression, with just so many arguments? */
extern bool syncsub_is_plain_function(Form_pg_proc function, int nargs);
extern bool syncsub_may_call(Form_pg_proc function, Oid role);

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
extern void syncsub_handler_call(SyncsubHandler *handler, Datum argument);

/*
 * Calls an event handler for each element of an array, in one statement.
 * Counts the calls that have returned.
 */
extern void syncsub_handler_call_each(SyncsubHandler *handler, Datum array,
									  int *returned);

/* Frees the handler's plans. */
extern void syncsub_handler_forget(SyncsubHandler *handler);

#endif /* SYNCSUB_SUBSCRIPTION_HANDLER_H */
