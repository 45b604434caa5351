/*-------------------------------------------------------------------------
 *
 * extension.c
 *	  Finding the extension's own objects, in whatever schema they are.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/extension.h"

/* The column types of a table that is read or written below the planner. */
#define COLUMNS(...) ((const Oid[]){__VA_ARGS__, InvalidOid})

static const struct
{
	const char *name;
	SyncsubRel table;
	const Oid *columns;
} relations[SYNCSUB_NRELS] = {
	[SYNCSUB_EVENTS] = {"syncsub_events", SYNCSUB_EVENTS,
						COLUMNS(INT8OID, TEXTOID, INT8OID, TEXTOID, JSONBOID,
								JSONBOID, TEXTARRAYOID, TEXTOID, TEXTOID,
								TEXTOID, TIMESTAMPTZOID, TIMESTAMPTZOID)},
	[SYNCSUB_EVENTS_BY_POSITION] = {"syncsub_events_pkey", SYNCSUB_EVENTS},
	[SYNCSUB_EVENTS_BY_STREAM] = {"syncsub_events_stream", SYNCSUB_EVENTS},
	[SYNCSUB_EVENTS_BY_ID] = {"syncsub_events_id", SYNCSUB_EVENTS},
	[SYNCSUB_KEYS] = {"syncsub_keys", SYNCSUB_KEYS, COLUMNS(TEXTOID, INT8OID)},
	[SYNCSUB_KEYS_BY_KEY] = {"syncsub_dcb_index_pkey", SYNCSUB_KEYS},
	[SYNCSUB_POSITIONS] = {"syncsub_positions", SYNCSUB_POSITIONS},
	[SYNCSUB_WRITERS] = {"syncsub_writers", SYNCSUB_WRITERS},
	[SYNCSUB_SUBSCRIPTIONS] = {"syncsub_subscriptions", SYNCSUB_SUBSCRIPTIONS,
							   COLUMNS(TEXTOID, TEXTOID, TEXTOID, BOOLOID,
									   TEXTOID, TEXTARRAYOID, TEXTOID, TEXTOID,
									   TEXTOID, BOOLOID, BOOLOID, TEXTOID,
									   TEXTOID, TEXTOID, BOOLOID, INT8OID)},
	[SYNCSUB_SUBSCRIPTION_NUMBERS] = {"syncsub_subscription_numbers",
									  SYNCSUB_SUBSCRIPTION_NUMBERS},
	[SYNCSUB_PROGRESS] = {"syncsub_progress", SYNCSUB_PROGRESS},
	[SYNCSUB_PROGRESS_BY_SUBSCRIPTION] = {"syncsub_checkpoint_pkey",
										  SYNCSUB_PROGRESS},
	[SYNCSUB_MISSES] = {"syncsub_misses", SYNCSUB_MISSES,
						COLUMNS(INT8OID, INT8OID, TEXTOID, TEXTOID)},
	[SYNCSUB_MISSES_BY_POSITION] = {"syncsub_misses_pkey", SYNCSUB_MISSES},
};

static SyncsubExtension catalog;
static bool checked[SYNCSUB_NRELS];

/* The cache is current while it was loaded after the last invalidation. */
static uint64 invalidations = 1;
static uint64 loaded_at = 0;

static void
relation_changed(Datum arg, Oid relid)
{
	for (int i = 0; i < SYNCSUB_NRELS; i++)
	{
		if (!OidIsValid(relid) || relid == catalog.rels[i])
		{
			invalidations++;
			return;
		}
	}
}

static void
schema_changed(Datum arg, int cacheid, uint32 hashvalue)
{
	invalidations++;
}

static Oid
require_object(Oid oid, const char *name)
{
	if (!OidIsValid(oid))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("\"%s\" does not exist in this database", name),
			errhint(
				"Extension syncsub has been dropped, or one of its objects has been renamed or moved."));
	return oid;
}

static void
find_extension(void)
{
	Relation rel = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber,
				F_NAMEEQ, CStringGetDatum("syncsub"));
	scan = systable_beginscan(rel, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	catalog.extension = InvalidOid;
	if (HeapTupleIsValid(tuple))
	{
		catalog.extension = ((Form_pg_extension) GETSTRUCT(tuple))->oid;
		catalog.schema = ((Form_pg_extension) GETSTRUCT(tuple))->extnamespace;
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	require_object(catalog.extension, "syncsub");
}

static void
load_catalog(void)
{
	const char *schema_name;
	HeapTuple tuple;

	find_extension();
	for (int i = 0; i < SYNCSUB_NRELS; i++)
	{
		catalog.rels[i] = require_object(
			get_relname_relid(relations[i].name, catalog.schema),
			relations[i].name);
		checked[i] = false;
	}
	catalog.event_type = require_object(
		GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
						CStringGetDatum("syncsub_event"),
						ObjectIdGetDatum(catalog.schema)),
		"syncsub_event");
	catalog.event_array_type = get_array_type(catalog.event_type);

	/* Nothing is locked yet, so a concurrent DROP may still take these away. */
	schema_name = get_namespace_name(catalog.schema);
	namestrcpy(&catalog.schema_name, schema_name ? schema_name : "");
	tuple = SearchSysCache1(RELOID,
							ObjectIdGetDatum(catalog.rels[SYNCSUB_EVENTS]));
	if (HeapTupleIsValid(tuple))
	{
		catalog.owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
		ReleaseSysCache(tuple);
	}
}

const SyncsubExtension *
syncsub_extension(void)
{
	static bool registered = false;

	while (unlikely(loaded_at != invalidations))
	{
		uint64 started_at = invalidations;

		if (!registered)
		{
			CacheRegisterRelcacheCallback(relation_changed, 0);
			CacheRegisterSyscacheCallback(NAMESPACEOID, schema_changed, 0);
			registered = true;
		}
		load_catalog();
		loaded_at = started_at;
	}
	return &catalog;
}

SyncsubRel
syncsub_table_of(SyncsubRel rel)
{
	return relations[rel].table;
}

Oid
syncsub_lock_relation(SyncsubRel rel, LOCKMODE mode)
{
	for (;;)
	{
		Oid relid = syncsub_extension()->rels[rel];

		LockRelationOid(relid, mode);
		if (relid == syncsub_extension()->rels[rel])
			return relid;
		UnlockRelationOid(relid, mode);
	}
}

bool
syncsub_lock_extension(void)
{
	Oid extension = get_extension_oid("syncsub", true);

	if (!OidIsValid(extension))
		return false;
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	return extension == get_extension_oid("syncsub", true);
}

static void
check_columns(Relation rel, const Oid *types)
{
	TupleDesc desc = RelationGetDescr(rel);
	int i = 0;

	while (i < desc->natts && OidIsValid(types[i]) &&
		   TupleDescAttr(desc, i)->atttypid == types[i])
		i++;
	if (i < desc->natts || OidIsValid(types[i]))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"table \"%s\" does not have the columns that syncsub expects",
				RelationGetRelationName(rel)));
}

Relation
syncsub_open(SyncsubRel rel, LOCKMODE mode)
{
	Relation result = relation_open(syncsub_lock_relation(rel, mode), NoLock);

	if (unlikely(!checked[rel]))
	{
		if (relations[rel].columns)
			check_columns(result, relations[rel].columns);
		if (result->rd_rel->relrowsecurity)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" must not have row security",
					   RelationGetRelationName(result)),
				errhint(
					"Disable it, and use a security-barrier view instead."));
		checked[rel] = true;
	}
	return result;
}

bool
syncsub_may_read(Oid role)
{
	return pg_class_aclcheck(syncsub_extension()->rels[SYNCSUB_EVENTS], role,
							 ACL_SELECT) == ACLCHECK_OK;
}

void
syncsub_require_reader(void)
{
	if (!syncsub_may_read(GetUserId()))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, "syncsub_events");
}
