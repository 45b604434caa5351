/*-------------------------------------------------------------------------
 *
 * cache.c
 *	  Each backend's cache of the subscriptions.
 *
 * A trigger sends a relation cache invalidation for every change of a
 * subscription, however it is made.  Invalidation only marks the cache stale,
 * and a stale cache is kept while it is pinned, because a handler that changes
 * a subscription is being called from that very cache.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "pg/compat.h"
#include "pg/extension.h"
#include "pg/watch.h"
#include "store/table_scan.h"
#include "subscription/cache.h"

typedef struct TypeEntry
{
	text *type;
	List *subscriptions;
} TypeEntry;

static SyncsubCache *current = NULL;
static Oid current_table = InvalidOid;
static SyncsubWatch watch = {&current_table, 1};
static uint64 loaded_at = 0;
static uint64 loads = 0;

/* The parent of stale caches, which is emptied when nothing is pinned. */
static MemoryContext retired = NULL;
static int pins = 0;

static void
index_by_type(SyncsubTypeIndex *index, SyncsubSubscription *subscription)
{
	if (subscription->types.count == 0)
		index->untyped = lappend(index->untyped, subscription);
	else if (index->by_type == NULL)
		index->by_type = syncsub_text_table("syncsub subscriptions by type",
											sizeof(TypeEntry));

	for (int i = 0; i < subscription->types.count; i++)
	{
		text *type = DatumGetTextPP(subscription->types.names[i]);
		bool found;
		TypeEntry *entry = hash_search(index->by_type, &type, HASH_ENTER,
									   &found);

		CHECK_FOR_INTERRUPTS();
		if (!found)
			entry->subscriptions = NIL;
		entry->subscriptions = lappend(entry->subscriptions, subscription);
	}
}

static void
add_subscription(SyncsubCache *cache, SyncsubSubscription *subscription)
{
	cache->all = lappend(cache->all, subscription);
	if (subscription->rebuilt_by_worker ||
		(subscription->async && !subscription->pull &&
		 subscription->state == SYNCSUB_RUNNING))
		cache->background = lappend(cache->background, subscription);
	if (subscription->required)
		cache->required = lappend(cache->required, subscription);
	if (subscription->options.reset && !subscription->pull)
		cache->with_reset = lappend(cache->with_reset, subscription);
	cache->has_exclusive |= subscription->exclusive && !subscription->async;
	if (subscription->pull)
		index_by_type(&cache->pull, subscription);
	else
		index_by_type(subscription->async ? &cache->async : &cache->sync,
					  subscription);
}

static int
compare_numbers(const ListCell *left, const ListCell *right)
{
	int64 a = ((const SyncsubSubscription *) lfirst(left))->number;
	int64 b = ((const SyncsubSubscription *) lfirst(right))->number;

	return (a > b) - (a < b);
}

static int
compare_cells(const void *left, const void *right)
{
	return compare_numbers(left, right);
}

static void
forget_plans(void *arg)
{
	ListCell *cell;

	foreach(cell, ((SyncsubCache *) arg)->all)
		syncsub_handler_forget(
			&((SyncsubSubscription *) lfirst(cell))->handler);
}

static void
add_row(TupleTableSlot *row, void *cache)
{
	MemoryContext caller = MemoryContextSwitchTo(
		((SyncsubCache *) cache)->context);

	add_subscription(cache, syncsub_subscription_from_row(row));
	MemoryContextSwitchTo(caller);
}

/* Until it is complete, the cache belongs to the caller's memory. */
static SyncsubCache *
load_cache(Relation table)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext,
												  "syncsub subscriptions",
												  ALLOCSET_START_SMALL_SIZES);
	SyncsubCache *cache = MemoryContextAllocZero(context, sizeof(SyncsubCache));
	MemoryContextCallback *callback = MemoryContextAlloc(
		context, sizeof(MemoryContextCallback));

	cache->context = context;
	cache->number = ++loads;
	*callback = (MemoryContextCallback){.func = forget_plans, .arg = cache};
	MemoryContextRegisterResetCallback(context, callback);
	syncsub_read_for_cache(table, add_row, cache);
	list_sort(cache->all, compare_numbers);
	list_sort(cache->background, compare_numbers);
	list_sort(cache->with_reset, syncsub_compare_ids);
	return cache;
}

static void
free_retired(void)
{
	if (pins == 0 && retired != NULL)
		MemoryContextReset(retired);
}

static void
reload(void)
{
	Relation table;
	uint64 started_at;

	if (retired == NULL)
		retired = AllocSetContextCreate(CacheMemoryContext,
										"syncsub retired subscriptions",
										ALLOCSET_SMALL_SIZES);
	if (current != NULL)
		MemoryContextSetParent(current->context, retired);
	current = NULL;
	free_retired();

	table = syncsub_open(SYNCSUB_SUBSCRIPTIONS, AccessShareLock);
	current_table = RelationGetRelid(table);

	/*
	 * The count is noted before the snapshot is taken, so no change falls
	 * between.
	 */
	started_at = syncsub_watch_changes(&watch);
	current = load_cache(table);
	MemoryContextSetParent(current->context, CacheMemoryContext);
	loaded_at = started_at;
	relation_close(table, AccessShareLock);
}

SyncsubCache *
syncsub_cache(void)
{
	/*
	 * A transaction that takes no new lock would otherwise see no invalidation.
	 */
	AcceptInvalidationMessages();
	if (unlikely(current == NULL || loaded_at != syncsub_watch_changes(&watch)))
		reload();
	return current;
}

void
syncsub_cache_pin(void)
{
	free_retired();
	pins++;
}

void
syncsub_cache_unpin(void)
{
	Assert(pins > 0);
	pins--;
}

bool
syncsub_cache_is_pinned(void)
{
	return pins > 0;
}

void
syncsub_cache_with_pin(void (*function)(void *), void *arg)
{
	syncsub_cache_pin();
	PG_TRY();
	{
		function(arg);
	}
	PG_FINALLY();
	{
		syncsub_cache_unpin();
	}
	PG_END_TRY();
}

List *
syncsub_cache_for_type(const SyncsubTypeIndex *index, Datum type)
{
	text *key = DatumGetTextPP(type);
	TypeEntry *entry = index->by_type ?
						   hash_search(index->by_type, &key, HASH_FIND, NULL) :
						   NULL;

	return entry ? entry->subscriptions : NIL;
}

SyncsubSubscription *
syncsub_cache_find(int64 number)
{
	const SyncsubCache *cache = syncsub_cache();
	ListCell key = {.ptr_value = &(SyncsubSubscription){.number = number}};
	ListCell *found;

	if (cache->all == NIL)
		return NULL;
	found = bsearch(&key, list_head(cache->all), list_length(cache->all),
					sizeof(ListCell), compare_cells);
	return found ? lfirst(found) : NULL;
}

SyncsubSubscription *
syncsub_cache_find_id(const char *id)
{
	ListCell *cell;

	foreach(cell, syncsub_cache()->all)
	{
		if (strcmp(((SyncsubSubscription *) lfirst(cell))->id, id) == 0)
			return lfirst(cell);
	}
	return NULL;
}
