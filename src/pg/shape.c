/*-------------------------------------------------------------------------
 *
 * shape.c
 *	  The exact shape that each of the extension's relations must have.
 *
 * This is the library's one description of the schema, and it must agree with
 * sql/install/syncsub.sql.  What users may add, such as indexes of their own
 * and storage parameters, is no part of a shape.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/shape.h"

typedef struct Column
{
	const char *name;
	Oid type;
	bool not_null;
	bool c_collation;
} Column;

/* A column of an index, which is sorted in ascending order. */
typedef struct Key
{
	const char *column;
	Oid opfamily;
} Key;

typedef struct Shape
{
	const char *name;
	char kind;
	const Column *columns; /* of a table or type */
	const Key *keys;	   /* of an index, which is a unique B-tree */
} Shape;

#define NOT_NULL true
#define COLUMNS(...) .columns = ((const Column[]){__VA_ARGS__, {0}})
#define KEYS(...) .keys = ((const Key[]){__VA_ARGS__, {0}})

static const Column event_columns[] = {
	{"global_position", INT8OID, NOT_NULL},
	{"stream_id", TEXTOID},
	{"stream_version", INT8OID},
	{"type", TEXTOID, NOT_NULL},
	{"data", JSONBOID},
	{"metadata", JSONBOID},
	{"tags", TEXTARRAYOID, NOT_NULL},
	{"id", TEXTOID, NOT_NULL},
	{"source", TEXTOID, NOT_NULL},
	{"subject", TEXTOID},
	{"time", TIMESTAMPTZOID, NOT_NULL},
	{"recorded_at", TIMESTAMPTZOID, NOT_NULL},
	{0},
};

static const Column key_columns[] = {
	{"key", TEXTOID, NOT_NULL, .c_collation = true},
	{"global_position", INT8OID, NOT_NULL},
	{0},
};

static const Column subscription_columns[] = {
	{"id", TEXTOID, NOT_NULL, .c_collation = true},
	{"handler_schema", TEXTOID, NOT_NULL},
	{"handler_name", TEXTOID, NOT_NULL},
	{"takes_array", BOOLOID, NOT_NULL},
	{"search_path", TEXTOID, NOT_NULL},
	{"types", TEXTARRAYOID},
	{"filter", TEXTOID},
	{"predicate", TEXTOID},
	{"on_error", TEXTOID, NOT_NULL},
	{"required", BOOLOID, NOT_NULL},
	{"exclusive", BOOLOID, NOT_NULL},
	{"model", TEXTOID, NOT_NULL, .c_collation = true},
	{"state", TEXTOID, NOT_NULL},
	{"mode", TEXTOID, NOT_NULL},
	{"replay", BOOLOID, NOT_NULL},
	{"number", INT8OID, NOT_NULL},
	{"settings", TEXTARRAYOID, NOT_NULL},
	{0},
};

static const Column miss_columns[] = {
	{"subscription", INT8OID, NOT_NULL}, {"global_position", INT8OID, NOT_NULL},
	{"reason", TEXTOID, NOT_NULL},		 {"error", TEXTOID},
	{"repeated", BOOLOID, NOT_NULL},	 {0},
};

static const Column progress_columns[] = {
	{"subscription", INT8OID, NOT_NULL},
	{"checkpoint", INT8OID, NOT_NULL},
	{"run", INT8OID, NOT_NULL},
	{"reset_schema", TEXTOID},
	{"reset_name", TEXTOID},
	{"done", INT8OID},
	{"total", INT8OID},
	{"rate", INT8OID},
	{"problem", TEXTOID},
	{"attempts", INT8OID, NOT_NULL},
	{"retry_at", TIMESTAMPTZOID},
	{"seen_up_to", INT8OID},
	{0},
};

/* clang-format off */
static const Shape shapes[SYNCSUB_NRELS] = {
	[SYNCSUB_EVENT_TYPE] =
		{"syncsub_event", RELKIND_COMPOSITE_TYPE, event_columns},
	[SYNCSUB_EVENTS] =
		{"syncsub_events", RELKIND_RELATION, event_columns},
	[SYNCSUB_EVENTS_BY_POSITION] =
		{"syncsub_events_pkey", RELKIND_INDEX,
		 KEYS({"global_position", INTEGER_BTREE_FAM_OID})},
	[SYNCSUB_EVENTS_BY_STREAM] =
		{"syncsub_events_stream", RELKIND_INDEX,
		 KEYS({"stream_id", TEXT_PATTERN_BTREE_FAM_OID},
			  {"stream_version", INTEGER_BTREE_FAM_OID})},
	[SYNCSUB_EVENTS_BY_ID] =
		{"syncsub_events_id", RELKIND_INDEX,
		 KEYS({"id", TEXT_PATTERN_BTREE_FAM_OID},
			  {"source", TEXT_PATTERN_BTREE_FAM_OID})},
	[SYNCSUB_KEYS] =
		{"syncsub_keys", RELKIND_RELATION, key_columns},
	[SYNCSUB_KEYS_BY_KEY] =
		{"syncsub_keys_by_key", RELKIND_INDEX,
		 KEYS({"key", TEXT_BTREE_FAM_OID},
			  {"global_position", INTEGER_BTREE_FAM_OID})},
	[SYNCSUB_UNTAGGED] =
		{"syncsub_untagged", RELKIND_RELATION,
		 COLUMNS({"type", TEXTOID, NOT_NULL, .c_collation = true},
				 {"global_position", INT8OID, NOT_NULL})},
	[SYNCSUB_UNTAGGED_BY_TYPE] =
		{"syncsub_untagged_pkey", RELKIND_INDEX,
		 KEYS({"type", TEXT_BTREE_FAM_OID},
			  {"global_position", INTEGER_BTREE_FAM_OID})},
	[SYNCSUB_COMMANDS] =
		{"syncsub_commands", RELKIND_RELATION,
		 COLUMNS({"first_position", INT8OID, NOT_NULL},
				 {"last_position", INT8OID, NOT_NULL},
				 {"fingerprint", BYTEAOID, NOT_NULL})},
	[SYNCSUB_COMMANDS_BY_POSITION] =
		{"syncsub_commands_pkey", RELKIND_INDEX,
		 KEYS({"first_position", INTEGER_BTREE_FAM_OID})},
	[SYNCSUB_POSITIONS] =
		{"syncsub_positions", RELKIND_SEQUENCE},
	[SYNCSUB_WRITERS] =
		{"syncsub_writers", RELKIND_RELATION,
		 COLUMNS({"unused", BOOLOID, NOT_NULL})},
	[SYNCSUB_SUBSCRIPTIONS] =
		{"syncsub_subscriptions", RELKIND_RELATION, subscription_columns},
	[SYNCSUB_SUBSCRIPTION_NUMBERS] =
		{"syncsub_subscription_numbers", RELKIND_SEQUENCE},
	[SYNCSUB_MISSES] =
		{"syncsub_misses", RELKIND_RELATION, miss_columns},
	[SYNCSUB_MISSES_BY_POSITION] =
		{"syncsub_misses_pkey", RELKIND_INDEX,
		 KEYS({"subscription", INTEGER_BTREE_FAM_OID},
			  {"global_position", INTEGER_BTREE_FAM_OID})},
	[SYNCSUB_PROGRESS] =
		{"syncsub_progress", RELKIND_RELATION, progress_columns},
	[SYNCSUB_PROGRESS_BY_SUBSCRIPTION] =
		{"syncsub_progress_pkey", RELKIND_INDEX,
		 KEYS({"subscription", INTEGER_BTREE_FAM_OID})},
};
/* clang-format on */

static const char *const trigger_names[] = {
	"syncsub_advance",		   "syncsub_invalidate", "syncsub_mirror",
	"syncsub_mirror_truncate", "syncsub_skip",
};

const char *
syncsub_rel_name(SyncsubRel rel)
{
	return shapes[rel].name;
}

SyncsubRel
syncsub_table_of(SyncsubRel rel)
{
	while (shapes[rel].kind == RELKIND_INDEX)
		rel--;
	return rel;
}

int
syncsub_column_number(SyncsubRel table, const char *name)
{
	for (int i = 0; shapes[table].columns[i].name; i++)
	{
		if (strcmp(shapes[table].columns[i].name, name) == 0)
			return i;
	}
	elog(ERROR, "\"%s\" has no column \"%s\"", shapes[table].name, name);
}

bool
syncsub_is_own_trigger(const char *name)
{
	for (int i = 0; i < lengthof(trigger_names); i++)
	{
		if (strcmp(trigger_names[i], name) == 0)
			return true;
	}
	return false;
}

static Oid
collation_of(const Column *column)
{
	return column->c_collation ? C_COLLATION_OID :
								 get_typcollation(column->type);
}

/*
 * This function and the next ones return what differs, or NULL if nothing does.
 */
static const char *
compare_columns(const Shape *shape, TupleDesc desc)
{
	int i;

	for (i = 0; shape->columns[i].name; i++)
	{
		const Column *column = &shape->columns[i];
		Form_pg_attribute found = i < desc->natts ? TupleDescAttr(desc, i) :
													NULL;

		if (found == NULL || namestrcmp(&found->attname, column->name) != 0)
			return psprintf("Column %d must be \"%s\".", i + 1, column->name);
		if (found->atttypid != column->type || found->atttypmod != -1 ||
			found->attcollation != collation_of(column))
			return psprintf("Column \"%s\" must have type %s%s.", column->name,
							format_type_be(column->type),
							column->c_collation ? " COLLATE \"C\"" : "");
		if (shape->kind == RELKIND_RELATION && column->not_null &&
			!found->attnotnull)
			return psprintf("Column \"%s\" must be NOT NULL.", column->name);
	}
	if (i < desc->natts)
		return psprintf("It has, or has had, a column after \"%s\".",
						shape->columns[i - 1].name);
	return NULL;
}

static const char *
compare_table(const Shape *shape, Relation table)
{
	if (table->rd_rel->relam != HEAP_TABLE_AM_OID)
		return "Its access method must be heap.";
	if (table->rd_rel->relrowsecurity)
		return "It must not have row security; use a security-barrier view instead.";
	return compare_columns(shape, RelationGetDescr(table));
}

static bool
is_events_column(Node *node, const char *name)
{
	return IsA(node, Var) &&
		   ((Var *) node)->varattno ==
			   syncsub_column_number(SYNCSUB_EVENTS, name) + 1;
}

/*
 * The index on ids, and no other, leaves out the rows whose id was generated.
 */
static bool
has_its_predicate(SyncsubRel rel, Relation index)
{
	List *predicate = RelationGetIndexPredicate(index);
	FuncExpr *call;

	if (rel != SYNCSUB_EVENTS_BY_ID)
		return predicate == NIL;
	if (list_length(predicate) != 1 || !is_notclause(linitial(predicate)) ||
		!is_funcclause(get_notclausearg(linitial(predicate))))
		return false;
	call = (FuncExpr *) get_notclausearg(linitial(predicate));
	return get_func_namespace(call->funcid) == RelationGetNamespace(index) &&
		   strcmp(get_func_name(call->funcid), "syncsub_id_is_generated") ==
			   0 &&
		   list_length(call->args) == 3 &&
		   is_events_column(linitial(call->args), "id") &&
		   is_events_column(lsecond(call->args), "global_position") &&
		   is_events_column(lthird(call->args), "recorded_at");
}

/*
 * REINDEX CONCURRENTLY renames an index and marks it invalid in one commit, but
 * keeps it complete for the transactions that have it open.  We can see that
 * commit before its invalidations arrive, so the name is read past the caches.
 */
static bool
was_just_replaced(const Shape *shape, Relation index)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool renamed;

	InvalidateCatalogSnapshot();
	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(index)));
	scan = systable_beginscan(classes, ClassOidIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	renamed = HeapTupleIsValid(tuple) &&
			  namestrcmp(&((Form_pg_class) GETSTRUCT(tuple))->relname,
						 shape->name) != 0;
	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return renamed;
}

static const char *
compare_index(SyncsubRel rel, Relation index)
{
	const Shape *shape = &shapes[rel];
	SyncsubRel table = syncsub_table_of(rel);
	Form_pg_index found = index->rd_index;
	int i;

	if (found->indrelid !=
		get_relname_relid(shapes[table].name, RelationGetNamespace(index)))
		return psprintf("It must be an index on \"%s\".", shapes[table].name);
	if (index->rd_rel->relam != BTREE_AM_OID || !found->indisunique ||
		!found->indimmediate || found->indnullsnotdistinct)
		return "It must be a unique B-tree that is not deferrable, and whose nulls are distinct.";

	for (i = 0; shape->keys[i].column; i++)
	{
		const Key *key = &shape->keys[i];
		int column = syncsub_column_number(table, key->column);

		if (i >= found->indnkeyatts || found->indkey.values[i] != column + 1)
			return psprintf("Key %d must be column \"%s\".", i + 1,
							key->column);
		if (index->rd_opfamily[i] != key->opfamily ||
			index->rd_indoption[i] != 0 ||
			index->rd_indcollation[i] !=
				collation_of(&shapes[table].columns[column]))
			return psprintf(
				"Key \"%s\" has another operator class, collation or sort order.",
				key->column);
	}
	if (i < found->indnatts)
		return psprintf("It has a column after \"%s\".",
						shape->keys[i - 1].column);
	if (!has_its_predicate(rel, index))
		return "It has another WHERE clause.";
	if (!found->indisvalid && !was_just_replaced(shape, index))
		return "It is not valid; REINDEX makes it so.";
	return NULL;
}

static const char *
compare_relation(SyncsubRel rel, Relation relation)
{
	const Shape *shape = &shapes[rel];

	if (relation->rd_rel->relkind != shape->kind)
		return "It is another kind of relation.";
	if (!RelationIsPermanent(relation))
		return "It must be logged.";
	switch (shape->kind)
	{
		case RELKIND_COMPOSITE_TYPE:
			return compare_columns(shape, RelationGetDescr(relation));
		case RELKIND_RELATION:
			return compare_table(shape, relation);
		case RELKIND_INDEX:
			return compare_index(rel, relation);
		default:
			return NULL;
	}
}

void
syncsub_check_shape(SyncsubRel rel, Relation relation)
{
	const char *difference = compare_relation(rel, relation);

	if (difference)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("\"%s\" is not as extension syncsub created it",
				   shapes[rel].name),
			errdetail_internal("%s", difference),
			errhint("Undo the change, or dump the database and restore it."));
}
