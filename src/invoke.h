/*-------------------------------------------------------------------------
 *
 * invoke.h
 *	  Calling users' functions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_INVOKE_H
#define SYNCSUB_INVOKE_H

#include "executor/spi.h"

#include "identity.h"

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

	/* Private; start with zeroes. */
	Oid owner;
	uint64 checked_at;
	SPIPlanPtr plan;
} SyncsubHandler;

/* Describes a function that the current user wants as a handler, or raises. */
extern SyncsubHandler syncsub_handler_define(Oid function);

/* Why the handler cannot be called now, or NULL if it can. */
extern const char *syncsub_handler_problem(SyncsubHandler *handler);

/*
 * Calls a handler that has no problem, as its owner.  The session keeps that
 * identity until the caller reverts it, which saves switching for each event.
 */
extern void syncsub_handler_call(SyncsubHandler *handler, Datum argument,
								 SyncsubIdentity *caller);

/* Frees the handler's plan. */
extern void syncsub_handler_forget(SyncsubHandler *handler);

#endif /* SYNCSUB_INVOKE_H */
