/*-------------------------------------------------------------------------
 *
 * cache.h
 *	  Each backend's cache of the subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_CACHE_H
#define SYNCSUB_SUBSCRIPTION_CACHE_H

#include "access/transam.h"
#include "nodes/pg_list.h"
#include "utils/hsearch.h"

#include "subscription/filter.h"
#include "subscription/handler.h"
#include "event/name_set.h"

typedef enum SyncsubState
{
	SYNCSUB_RUNNING,
	SYNCSUB_PAUSED,
	SYNCSUB_STOPPED,
	SYNCSUB_REBUILDING
} SyncsubState;

extern const char *const syncsub_state_names[];
extern SyncsubState syncsub_state_from_text(Datum name);

typedef struct SyncsubSubscription
{
	char *id;
	int64 number; /* unlike the id, never used again */
	SyncsubHandler handler;
	char *predicate;	   /* NULL without a filter */
	SyncsubFilter *filter; /* compiled on first use */

	SyncsubNames types; /* none means all */
	bool async;
	bool skips;
	bool required;
	bool exclusive;
	char *model;
	SyncsubState state;
	bool replays; /* it is the worker that rebuilds it */

	/* The transaction, and its subtransaction, that last took the turn. */
	FullTransactionId turn_taken_in;
	TransactionId turn_holder;

	/* Its inbox in the flight so numbered. */
	struct SyncsubInbox *inbox;
	uint64 flight;

	struct SyncsubJob *job; /* the worker's notes */
} SyncsubSubscription;

typedef struct SyncsubCache
{
	List *all;		  /* by number */
	List *background; /* those that the worker has to feed */

	/* The synchronous ones. */
	List *untyped; /* those that take every type */
	HTAB *by_type; /* the others; NULL if there are none */
	bool has_exclusive;

	MemoryContext context;
} SyncsubCache;

/*
 * The subscriptions as last committed, with this transaction's own changes,
 * whatever its snapshot.  The next call may free them unless they are pinned.
 */
extern SyncsubCache *syncsub_cache(void);

/* While there is a pin, no subscription is freed.  Unpin on errors too. */
extern void syncsub_cache_pin(void);
extern void syncsub_cache_unpin(void);

/* The subscriptions that name this type; the untyped ones take it too. */
extern List *syncsub_cache_for_type(const SyncsubCache *cache, Datum type);

/* NULL if there is none with this number. */
extern SyncsubSubscription *syncsub_cache_find(const SyncsubCache *cache,
											   int64 number);

extern bool syncsub_subscription_takes_type(
	const SyncsubSubscription *subscription, Datum type);

/* Does the event pass the subscription's filter?  Raises if the filter does. */
extern bool syncsub_subscription_accepts(SyncsubSubscription *subscription,
										 const SyncsubEvent *event);

#endif /* SYNCSUB_SUBSCRIPTION_CACHE_H */
