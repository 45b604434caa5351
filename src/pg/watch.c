/*-------------------------------------------------------------------------
 *
 * watch.c
 *	  Counting the invalidations that make a backend's cache stale.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/inval.h"

#include "pg/watch.h"

/* A backend has room for few relation callbacks, so all watches share one. */
static slist_head watches = SLIST_STATIC_INIT(watches);

static void
relation_changed(Datum arg, Oid relid)
{
	slist_iter iter;

	slist_foreach(iter, &watches)
	{
		SyncsubWatch *watch = slist_container(SyncsubWatch, node, iter.cur);

		for (int i = 0; i < watch->nrelations; i++)
		{
			if (!OidIsValid(relid) || relid == watch->relations[i])
				watch->changes++;
		}
	}
}

static void
syscache_changed(Datum watch, int cacheid, uint32 hashvalue)
{
	((SyncsubWatch *) DatumGetPointer(watch))->changes++;
}

void
syncsub_watch_start(SyncsubWatch *watch)
{
	Assert(watch->changes == 0);
	if (slist_is_empty(&watches))
		CacheRegisterRelcacheCallback(relation_changed, 0);
	for (int i = 0; i < watch->nsyscaches; i++)
		CacheRegisterSyscacheCallback(watch->syscaches[i], syscache_changed,
									  PointerGetDatum(watch));
	slist_push_head(&watches, &watch->node);
	watch->changes = 1;
}
