/*-------------------------------------------------------------------------
 *
 * function.h
 *	  Users' functions: finding them, and checking who may call them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_FUNCTION_H
#define SYNCSUB_PG_FUNCTION_H

#include "catalog/pg_proc.h"
#include "executor/spi.h"

/*
 * Returns a function's catalog entry.  An error calls it by its purpose, say
 * "handler".
 */
extern Form_pg_proc syncsub_find_function(Oid function, const char *purpose);

/* Can it be called in an expression, with just so many arguments? */
extern bool syncsub_is_plain_function(Form_pg_proc function, int nargs);

extern bool syncsub_may_call(Form_pg_proc function, Oid role);

/*
 * A function of one argument that is stored, and runs as its owner.  It is
 * known by name, because OIDs survive neither a dump nor pg_upgrade.
 */
typedef struct SyncsubFunction
{
	char *schema;
	char *name;
	char *search_path;

	/* Start with zeroes. */
	Oid oid; /* these three are known while there is no problem */
	Oid argument;
	Oid owner;
	uint64 checked_at;
} SyncsubFunction;

/*
 * Describes a function that the current user wants to have stored, or raises.
 */
extern SyncsubFunction syncsub_function_authorize(Form_pg_proc function,
												  const char *purpose);

/* These convert to and from a quoted and qualified name. */
extern char *syncsub_function_name(const SyncsubFunction *function);
extern SyncsubFunction syncsub_function_named(const char *name,
											  char *search_path);

/* Returns why the function cannot be called now, or NULL if it can. */
extern const char *syncsub_function_problem(SyncsubFunction *function,
											const char *purpose, Oid argument);

/*
 * Returns a kept plan that calls it, and that must not outlive it.  The only
 * parameter is the argument.  With a FROM clause it is an array of arguments,
 * which that has to turn into a column "e".
 */
extern SPIPlanPtr syncsub_function_prepare(SyncsubFunction *function,
										   const char *from);
extern ParamListInfo syncsub_function_argument(Oid type, Datum value);

#endif /* SYNCSUB_PG_FUNCTION_H */
