/*-------------------------------------------------------------------------
 *
 * write.h
 *	  The write path: append, route, deliver.
 *
 * Every function that stores events is an entry point to this.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WRITE_WRITE_H
#define SYNCSUB_WRITE_WRITE_H

#include "delivery/route.h"
#include "store/append.h"

typedef struct SyncsubWrite
{
	SyncsubAppend append;
	SyncsubRoute route;
	Oid side_effect; /* left to the caller unless the route is atomic */

	/* Results, besides those of the append. */
	bool stored;
	List *pending;
} SyncsubWrite;

/*
 * All memory, with that of the writes which it triggers, is in the current
 * context.
 */
extern void syncsub_write(SyncsubWrite *write);

/* Tells the subscriptions of an event that INSERT or COPY is storing. */
extern void syncsub_write_count_as_import(SyncsubEvent *event);

#endif /* SYNCSUB_WRITE_WRITE_H */
