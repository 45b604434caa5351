/*-------------------------------------------------------------------------
 *
 * cache.h
 *	  Each backend's cache of the subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_CACHE_H
#define SYNCSUB_SUBSCRIPTION_CACHE_H

#include "nodes/pg_list.h"
#include "utils/hsearch.h"

#include "subscription/subscription.h"

typedef struct SyncsubTypeIndex
{
	List *untyped; /* the subscriptions that take every type */
	HTAB *by_type; /* the others; NULL if there are none */
} SyncsubTypeIndex;

typedef struct SyncsubCache
{
	List *all;		  /* by number */
	List *background; /* those that workers have to feed, by number */
	List *required;
	List *with_reset; /* by id */
	SyncsubTypeIndex sync;
	SyncsubTypeIndex async;
	SyncsubTypeIndex pull;
	bool has_exclusive; /* among the synchronous ones */

	uint64 number; /* each of this process's caches has another */
	MemoryContext context;
} SyncsubCache;

/*
 * Returns the subscriptions as last committed, with this transaction's own
 * changes, whatever its snapshot.  The next call may free them unless the cache
 * is pinned.
 */
extern SyncsubCache *syncsub_cache(void);

/* While there is a pin, no subscription is freed.  Unpin on errors too. */
extern void syncsub_cache_pin(void);
extern void syncsub_cache_unpin(void);
extern bool syncsub_cache_is_pinned(void);

/* Runs the function under a pin. */
extern void syncsub_cache_with_pin(void (*function)(void *), void *arg);

/*
 * Returns the subscriptions that name this type; the untyped ones take it too.
 */
extern List *syncsub_cache_for_type(const SyncsubTypeIndex *index, Datum type);

/*
 * These look in the current cache, and return NULL if there is no such
 * subscription.
 */
extern SyncsubSubscription *syncsub_cache_find(int64 number);
extern SyncsubSubscription *syncsub_cache_find_id(const char *id);

#endif /* SYNCSUB_SUBSCRIPTION_CACHE_H */
