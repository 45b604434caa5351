/*-------------------------------------------------------------------------
 *
 * registry.h
 *	  Each backend's cache of the subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REGISTRY_H
#define SYNCSUB_REGISTRY_H

#include "nodes/pg_list.h"
#include "utils/hsearch.h"

#include "filter.h"
#include "invoke.h"

typedef struct SyncsubSubscription
{
	char *id;
	int64 number; /* unlike the id, never used again */
	SyncsubHandler handler;
	char *predicate;	   /* NULL without a filter */
	SyncsubFilter *filter; /* compiled on first use */

	/* Where dispatch keeps its state, valid during the flight so numbered. */
	struct SyncsubInbox *inbox;
	uint64 flight;
} SyncsubSubscription;

typedef struct SyncsubRegistry
{
	List *all;
	List *untyped; /* those that take every type */
	HTAB *by_type; /* the others; NULL if there are none */
	MemoryContext context;
} SyncsubRegistry;

/*
 * The subscriptions as last committed, with this transaction's own changes,
 * whatever its snapshot.  The next call may free them unless they are pinned.
 */
extern SyncsubRegistry *syncsub_registry(void);

/* While there is a pin, no subscription is freed.  Unpin on errors too. */
extern void syncsub_registry_pin(void);
extern void syncsub_registry_unpin(void);

/* The subscriptions that name this type; the untyped ones take it too. */
extern List *syncsub_registry_for_type(const SyncsubRegistry *registry,
									   Datum type);

/* Does the event pass the subscription's filter?  Raises if the filter does. */
extern bool syncsub_subscription_accepts(SyncsubSubscription *subscription,
										 SyncsubRow row);

#endif /* SYNCSUB_REGISTRY_H */
