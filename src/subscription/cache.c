/*-------------------------------------------------------------------------
 *
 * cache.c
 *	  Each backend's cache of the subscriptions.
 *
 * A trigger (see mirror.c) sends a relation cache invalidation for every
 * change, however it is made.  Invalidation only marks the cache stale, and a
 * stale cache is only retired, because a handler that changes a subscription
 * is being called from that very cache.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/extension.h"
#include "subscription/cache.h"

/* The columns of syncsub_subscriptions. */
enum
{
	COLUMN_ID,
	COLUMN_HANDLER_SCHEMA,
	COLUMN_HANDLER_NAME,
	COLUMN_TAKES_ARRAY,
	COLUMN_SEARCH_PATH,
	COLUMN_TYPES,
	COLUMN_FILTER,
	COLUMN_PREDICATE,
	COLUMN_ON_ERROR,
	COLUMN_REQUIRED,
	COLUMN_EXCLUSIVE,
	COLUMN_MODEL,
	COLUMN_STATE,
	COLUMN_MODE,
	COLUMN_REPLAY,
	COLUMN_NUMBER
};

typedef struct TypeEntry
{
	text *type;
	List *subscriptions;
} TypeEntry;

const char *const syncsub_state_names[] = {[SYNCSUB_RUNNING] = "running",
										   [SYNCSUB_PAUSED] = "paused",
										   [SYNCSUB_STOPPED] = "stopped",
										   [SYNCSUB_REBUILDING] = "rebuilding"};

static SyncsubCache *current = NULL;
static Oid current_table = InvalidOid;
static uint64 invalidations = 1;
static uint64 loaded_at = 0;

/* The parent of stale caches, which is emptied when nothing is pinned. */
static MemoryContext retired = NULL;
static int pins = 0;

static void
relation_changed(Datum arg, Oid relid)
{
	if (!OidIsValid(relid) || relid == current_table)
		invalidations++;
}

static uint32
hash_type(const void *key, Size keysize)
{
	const text *type = *(text *const *) key;

	return hash_bytes((const unsigned char *) VARDATA_ANY(type),
					  (int) VARSIZE_ANY_EXHDR(type));
}

static int
compare_types(const void *a, const void *b, Size keysize)
{
	return !syncsub_text_equal(PointerGetDatum(*(text *const *) a),
							   PointerGetDatum(*(text *const *) b));
}

static void
index_by_type(SyncsubCache *cache, SyncsubSubscription *subscription)
{

	if (cache->by_type == NULL)
		cache->by_type = hash_create("syncsub subscriptions by type", 16,
									 &(HASHCTL){.keysize = sizeof(text *),
												.entrysize = sizeof(TypeEntry),
												.hash = hash_type,
												.match = compare_types,
												.hcxt = cache->context},
									 HASH_ELEM | HASH_FUNCTION | HASH_COMPARE |
										 HASH_CONTEXT);

	for (int i = 0; i < subscription->types.count; i++)
	{
		text *type = DatumGetTextPP(subscription->types.names[i]);
		bool found;
		TypeEntry *entry = hash_search(cache->by_type, &type, HASH_ENTER,
									   &found);

		CHECK_FOR_INTERRUPTS();
		if (!found)
			entry->subscriptions = NIL;
		entry->subscriptions = lappend(entry->subscriptions, subscription);
	}
}

SyncsubState
syncsub_state_from_text(Datum name)
{
	for (int state = 0; state < lengthof(syncsub_state_names); state++)
	{
		if (syncsub_text_is(name, syncsub_state_names[state]))
			return state;
	}
	elog(ERROR, "unrecognized subscription state \"%s\"",
		 TextDatumGetCString(name));
}

static void
add_subscription(SyncsubCache *cache, const Datum *values, const bool *nulls)
{
	SyncsubSubscription *subscription = palloc0(sizeof(SyncsubSubscription));

	subscription->id = TextDatumGetCString(values[COLUMN_ID]);
	subscription->number = DatumGetInt64(values[COLUMN_NUMBER]);
	subscription->handler.schema = TextDatumGetCString(
		values[COLUMN_HANDLER_SCHEMA]);
	subscription->handler.name = TextDatumGetCString(
		values[COLUMN_HANDLER_NAME]);
	subscription->handler.takes_array = DatumGetBool(
		values[COLUMN_TAKES_ARRAY]);
	subscription->handler.search_path = TextDatumGetCString(
		values[COLUMN_SEARCH_PATH]);
	if (!nulls[COLUMN_PREDICATE])
		subscription->predicate = TextDatumGetCString(values[COLUMN_PREDICATE]);

	subscription->skips = syncsub_text_is(values[COLUMN_ON_ERROR], "skip");
	subscription->async = syncsub_text_is(values[COLUMN_MODE], "async");
	subscription->replays = DatumGetBool(values[COLUMN_REPLAY]);
	subscription->required = DatumGetBool(values[COLUMN_REQUIRED]);
	subscription->exclusive = DatumGetBool(values[COLUMN_EXCLUSIVE]);
	subscription->model = TextDatumGetCString(values[COLUMN_MODEL]);
	subscription->state = syncsub_state_from_text(values[COLUMN_STATE]);

	if (!nulls[COLUMN_TYPES])
		subscription->types = syncsub_names_from_array(
			PointerGetDatum(DatumGetArrayTypePCopy(values[COLUMN_TYPES])));

	cache->all = lappend(cache->all, subscription);
	if (subscription->replays ||
		(subscription->async && subscription->state == SYNCSUB_RUNNING))
		cache->background = lappend(cache->background, subscription);
	if (subscription->async)
		return;
	cache->has_exclusive |= subscription->exclusive;
	if (subscription->types.count == 0)
		cache->untyped = lappend(cache->untyped, subscription);
	else
		index_by_type(cache, subscription);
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

/*
 * Until it is complete, the cache belongs to the caller's memory.
 * Visibility is tested by hand, as a scan with the snapshot would take a
 * predicate lock, and a switch could then fail a SERIALIZABLE writer.
 */
static SyncsubCache *
load_cache(Relation table)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(table, SnapshotAny, 0, NULL);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext,
												  "syncsub subscriptions",
												  ALLOCSET_START_SMALL_SIZES);
	SyncsubCache *cache = MemoryContextAllocZero(context, sizeof(SyncsubCache));
	MemoryContextCallback *callback = MemoryContextAlloc(
		context, sizeof(MemoryContextCallback));

	cache->context = context;
	*callback = (MemoryContextCallback){.func = forget_plans, .arg = cache};
	MemoryContextRegisterResetCallback(context, callback);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller;

		if (!table_tuple_satisfies_snapshot(table, slot, snapshot))
			continue;
		caller = MemoryContextSwitchTo(context);
		slot_getallattrs(slot);
		add_subscription(cache, slot->tts_values, slot->tts_isnull);
		MemoryContextSwitchTo(caller);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	list_sort(cache->all, compare_numbers);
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
	{
		retired = AllocSetContextCreate(CacheMemoryContext,
										"syncsub retired subscriptions",
										ALLOCSET_SMALL_SIZES);
		CacheRegisterRelcacheCallback(relation_changed, 0);
	}
	if (current != NULL)
		MemoryContextSetParent(current->context, retired);
	current = NULL;
	free_retired();

	table = syncsub_open(SYNCSUB_SUBSCRIPTIONS, AccessShareLock);
	current_table = RelationGetRelid(table);

	/* Noted before the snapshot is taken, so that no change falls between. */
	started_at = invalidations;
	current = load_cache(table);
	MemoryContextSetParent(current->context, CacheMemoryContext);
	loaded_at = started_at;
	relation_close(table, AccessShareLock);
}

SyncsubCache *
syncsub_cache(void)
{
	/* A transaction that takes no new lock would otherwise never hear. */
	AcceptInvalidationMessages();
	if (unlikely(loaded_at != invalidations))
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
	pins--;
}

List *
syncsub_cache_for_type(const SyncsubCache *cache, Datum type)
{
	text *key = DatumGetTextPP(type);
	TypeEntry *entry = cache->by_type ?
						   hash_search(cache->by_type, &key, HASH_FIND, NULL) :
						   NULL;

	return entry ? entry->subscriptions : NIL;
}

SyncsubSubscription *
syncsub_cache_find(const SyncsubCache *cache, int64 number)
{
	ListCell key = {.ptr_value = &(SyncsubSubscription){.number = number}};
	ListCell *found;

	if (cache->all == NIL)
		return NULL;
	found = bsearch(&key, list_head(cache->all), list_length(cache->all),
					sizeof(ListCell), compare_cells);
	return found ? lfirst(found) : NULL;
}

bool
syncsub_subscription_takes_type(const SyncsubSubscription *subscription,
								Datum type)
{
	return subscription->types.count == 0 ||
		   syncsub_names_contain(&subscription->types, type);
}

bool
syncsub_subscription_accepts(SyncsubSubscription *subscription,
							 const SyncsubEvent *event)
{
	if (subscription->predicate == NULL)
		return true;
	if (subscription->filter == NULL)
		subscription->filter = syncsub_filter_compile(
			subscription->predicate, GetMemoryChunkContext(subscription));
	return syncsub_filter_matches(subscription->filter, event);
}
