/*-------------------------------------------------------------------------
 *
 * watch.h
 *	  Counting the invalidations that make a backend's cache stale.
 *
 * A cache notes the count before it loads, and is current for as long as the
 * count stays the same.  An invalidation frees nothing, since a caller may be
 * using the cache when one arrives.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_WATCH_H
#define SYNCSUB_PG_WATCH_H

#include "lib/ilist.h"

/* Make it a static variable, and set only the first four fields. */
typedef struct SyncsubWatch
{
	const Oid *relations; /* the owner may change these OIDs at any time */
	int nrelations;
	const int *syscaches;
	int nsyscaches;

	uint64 changes; /* zero until the callbacks are registered */
	slist_node node;
} SyncsubWatch;

extern void syncsub_watch_start(SyncsubWatch *watch);

/* Returns the count, which is never zero. */
static inline uint64
syncsub_watch_changes(SyncsubWatch *watch)
{
	if (unlikely(watch->changes == 0))
		syncsub_watch_start(watch);
	return watch->changes;
}

#endif /* SYNCSUB_PG_WATCH_H */
