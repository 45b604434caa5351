/*-------------------------------------------------------------------------
 *
 * extension.c
 *	  Finding the extension's own objects, in whatever schema they are.
 *
 * The library serves one version of the schema, SYNCSUB_VERSION, which the
 * Makefile takes from the control file.  The version is checked whenever the
 * objects are looked up, and they are looked up again after any of them
 * changes.  An update script must therefore alter one of the relations, so that
 * sessions which have the older library loaded notice the update.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pg/extension.h"
#include "pg/watch.h"

static SyncsubExtension objects;
static uint64 loaded_at = 0;

/* A relation's shape is checked once each time that it has been looked up. */
static uint64 checked_at[SYNCSUB_NRELS];

static const int watched_caches[] = {NAMESPACEOID};
static SyncsubWatch watch = {objects.rels, SYNCSUB_NRELS, watched_caches,
							 lengthof(watched_caches)};

/* Returns the installed version and its schema, or NULL if there is none. */
static char *
find_extension(Oid *schema)
{
	Relation rel = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber,
				F_NAMEEQ, CStringGetDatum("syncsub"));
	scan = systable_beginscan(rel, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	*schema = InvalidOid;
	if (HeapTupleIsValid(tuple))
	{
		version = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_extension_extversion,
						 RelationGetDescr(rel), &isnull));
		*schema = ((Form_pg_extension) GETSTRUCT(tuple))->extnamespace;
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return version;
}

static void
check_extension_version(const char *installed)
{
	if (strcmp(installed, SYNCSUB_VERSION) != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"extension syncsub is at version %s, but the loaded library serves version %s",
				installed, SYNCSUB_VERSION),
			errhint(
				"Run ALTER EXTENSION syncsub UPDATE in a new session. If that has been done, reconnect."));
}

bool
syncsub_extension_script_is_running(void)
{
	return creating_extension &&
		   CurrentExtensionObject == get_extension_oid("syncsub", true);
}

Oid
syncsub_extension_current_schema(void)
{
	Oid schema;
	const char *version = find_extension(&schema);

	return version && strcmp(version, SYNCSUB_VERSION) == 0 ? schema :
															  InvalidOid;
}

static void
load_objects(void)
{
	const char *version = find_extension(&objects.schema);
	const char *schema_name;
	HeapTuple tuple;

	if (version == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension syncsub does not exist in this database"));
	check_extension_version(version);
	for (SyncsubRel rel = 0; rel < SYNCSUB_NRELS; rel++)
	{
		objects.rels[rel] = get_relname_relid(syncsub_shapes[rel].name,
											  objects.schema);
		if (!OidIsValid(objects.rels[rel]))
			syncsub_shape_refuse(rel,
								 syncsub_shape_missing(rel, objects.schema));
	}

	/* Nothing is locked yet, so a concurrent DROP may still take these away. */
	objects.event_type = get_rel_type_id(objects.rels[SYNCSUB_EVENT_TYPE]);
	objects.event_array_type = get_array_type(objects.event_type);
	schema_name = get_namespace_name(objects.schema);
	namestrcpy(&objects.schema_name, schema_name ? schema_name : "");
	tuple = SearchSysCache1(RELOID,
							ObjectIdGetDatum(objects.rels[SYNCSUB_EVENTS]));
	if (HeapTupleIsValid(tuple))
	{
		objects.owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
		ReleaseSysCache(tuple);
	}
}

const SyncsubExtension *
syncsub_extension(void)
{
	uint64 changes;

	while (unlikely(loaded_at != (changes = syncsub_watch_changes(&watch))))
	{
		load_objects();
		loaded_at = changes;
	}
	return &objects;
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
check_relation(SyncsubRel rel, Relation relation)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub shape", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SyncsubFault fault = syncsub_shape_compare(rel, relation);

	/*
	 * Our SQL runs as the owner of the events.  This is no part of the shape,
	 * so that the tables can be given to another role one by one.
	 */
	if (fault.detail == NULL && syncsub_shapes[rel].kind == RELKIND_RELATION &&
		!has_privs_of_role(objects.owner, relation->rd_rel->relowner))
		fault = (SyncsubFault){
			"It must have the same owner as \"syncsub_events\".",
			psprintf(
				"ALTER TABLE %s OWNER TO %s",
				syncsub_qualify(objects.schema, syncsub_shapes[rel].name),
				quote_identifier(GetUserNameFromId(objects.owner, false)))};
	if (fault.detail)
		syncsub_shape_refuse(rel, fault);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

Relation
syncsub_open(SyncsubRel rel, LOCKMODE mode)
{
	Oid relid = syncsub_lock_relation(rel, mode);
	uint64 found_at = loaded_at;
	Relation relation = relation_open(relid, NoLock);

	if (unlikely(checked_at[rel] != found_at))
	{
		check_relation(rel, relation);
		checked_at[rel] = found_at;
	}
	return relation;
}

void
syncsub_require_shape(SyncsubRel rel)
{
	SyncsubRel table = syncsub_table_of(rel);
	Oid table_id;

	if (likely(checked_at[rel] == syncsub_watch_changes(&watch)))
		return;

	/* An index is locked after its table, as everywhere in PostgreSQL. */
	table_id = syncsub_lock_relation(table, AccessShareLock);
	relation_close(syncsub_open(rel, AccessShareLock), AccessShareLock);
	UnlockRelationOid(table_id, AccessShareLock);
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
