/*-------------------------------------------------------------------------
 *
 * index_shape.c
 *	  The shapes of indexes: the extension's own, copies of those, and users'.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg/compat.h"
#include "pg/index_shape.h"

#define ID_FUNCTION "syncsub_id_is_generated"

const char *const syncsub_unique_advice =
	"Guard the rule with a required subscription instead.";

char *
syncsub_index_definition(SyncsubRel rel, Oid schema, bool primary)
{
	const SyncsubShape *shape = &syncsub_shapes[rel];
	char *table = syncsub_qualify(schema,
								  syncsub_shapes[syncsub_table_of(rel)].name);
	StringInfoData sql;

	initStringInfo(&sql);
	if (primary)
		appendStringInfo(&sql, "ALTER TABLE %s ADD CONSTRAINT %s PRIMARY KEY",
						 table, shape->name);
	else
		appendStringInfo(&sql, "CREATE UNIQUE INDEX %s ON %s", shape->name,
						 table);
	for (int i = 0; shape->keys[i].column; i++)
		appendStringInfo(&sql, "%s%s%s", i == 0 ? " (" : ", ",
						 shape->keys[i].column,
						 shape->keys[i].pattern_ops ? " text_pattern_ops" : "");
	appendStringInfoChar(&sql, ')');
	if (rel == SYNCSUB_EVENTS_BY_ID)
		appendStringInfo(&sql,
						 " WHERE NOT %s(id, global_position, recorded_at)",
						 syncsub_qualify(schema, ID_FUNCTION));
	if (shape->only_with)
		appendStringInfo(&sql, " WHERE %s IS NOT NULL", shape->only_with);
	return sql.data;
}

static char *
drop_statement(Oid index, Oid schema)
{
	Oid constraint = get_index_constraint(index);

	if (!OidIsValid(constraint))
		return psprintf("DROP INDEX %s",
						syncsub_qualify(schema, get_rel_name(index)));
	return psprintf(
		"ALTER TABLE %s DROP CONSTRAINT %s",
		syncsub_qualify(schema, get_rel_name(IndexGetRelation(index, false))),
		quote_identifier(get_constraint_name(constraint)));
}

static bool
is_column(Node *node, SyncsubRel index, const char *name)
{
	return IsA(node, Var) &&
		   ((Var *) node)->varattno ==
			   syncsub_column_number(syncsub_table_of(index), name) + 1;
}

/* Returns the call if the index's predicate is just the negation of one. */
static FuncExpr *
negated_call(Relation index)
{
	List *predicate = RelationGetIndexPredicate(index);

	if (list_length(predicate) != 1 || !is_notclause(linitial(predicate)) ||
		!is_funcclause(get_notclausearg(linitial(predicate))))
		return NULL;
	return (FuncExpr *) get_notclausearg(linitial(predicate));
}

/* The index on ids leaves out the rows whose id was generated. */
static bool
has_its_predicate(SyncsubRel rel, Relation index)
{
	List *predicate = RelationGetIndexPredicate(index);
	FuncExpr *call = negated_call(index);

	if (syncsub_shapes[rel].only_with)
	{
		NullTest *test = list_length(predicate) == 1 ? linitial(predicate) :
													   NULL;

		return test && IsA(test, NullTest) &&
			   test->nulltesttype == IS_NOT_NULL &&
			   is_column((Node *) test->arg, rel,
						 syncsub_shapes[rel].only_with);
	}
	if (rel != SYNCSUB_EVENTS_BY_ID)
		return predicate == NIL;
	return call && syncsub_is_own_function(call->funcid, ID_FUNCTION) &&
		   list_length(call->args) == 3 &&
		   is_column(linitial(call->args), rel, "id") &&
		   is_column(lsecond(call->args), rel, "global_position") &&
		   is_column(lthird(call->args), rel, "recorded_at");
}

static Oid
opfamily_of(const SyncsubKeyShape *key, Oid type)
{
	return key->pattern_ops ?
			   TEXT_PATTERN_BTREE_FAM_OID :
			   lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
}

/* Returns how the definition differs, or NULL if it does not. */
static const char *
compare_definition(SyncsubRel rel, Relation index)
{
	const SyncsubKeyShape *keys = syncsub_shapes[rel].keys;
	SyncsubRel table = syncsub_table_of(rel);
	Form_pg_index found = index->rd_index;
	int i;

	if (found->indrelid != get_relname_relid(syncsub_shapes[table].name,
											 RelationGetNamespace(index)))
		return psprintf("It must be an index on \"%s\".",
						syncsub_shapes[table].name);
	if (index->rd_rel->relam != BTREE_AM_OID || !found->indisunique ||
		!found->indimmediate || found->indnullsnotdistinct)
		return "It must be a unique B-tree that is not deferrable, and whose nulls are distinct.";

	for (i = 0; keys[i].column; i++)
	{
		int number = syncsub_column_number(table, keys[i].column);
		const SyncsubColumnShape *column =
			&syncsub_shapes[table].columns[number];

		if (i >= found->indnkeyatts || found->indkey.values[i] != number + 1)
			return psprintf("Key %d must be column \"%s\".", i + 1,
							column->name);
		if (index->rd_opfamily[i] != opfamily_of(&keys[i], column->type) ||
			index->rd_indoption[i] != 0 ||
			index->rd_indcollation[i] != syncsub_column_collation(column))
			return psprintf(
				"Key \"%s\" has another operator class, collation or sort order.",
				column->name);
	}
	if (i < found->indnatts)
		return psprintf("It has a column after \"%s\".", keys[i - 1].column);
	return has_its_predicate(rel, index) ? NULL :
										   "It has another WHERE clause.";
}

bool
syncsub_index_is_copy(SyncsubRel rel, Relation index)
{
	return index->rd_index->indisunique &&
		   compare_definition(rel, index) == NULL;
}

/*
 * REINDEX CONCURRENTLY has two indexes trade their names and their validity in
 * one commit, and keeps the old one complete for the transactions that use it.
 * We can see that commit before its invalidations arrive, and so have either
 * index with half of the change.  So this reads past the caches.
 */
static bool
is_left_invalid(const SyncsubShape *shape, Oid index)
{
	HeapTuple tuple;

	InvalidateCatalogSnapshot();
	tuple = syncsub_catalog_row(IndexRelationId, IndexRelidIndexId,
								Anum_pg_index_indexrelid, index);
	if (tuple == NULL || ((Form_pg_index) GETSTRUCT(tuple))->indisvalid)
		return false;
	tuple = syncsub_catalog_row(RelationRelationId, ClassOidIndexId,
								Anum_pg_class_oid, index);
	return tuple && namestrcmp(&((Form_pg_class) GETSTRUCT(tuple))->relname,
							   shape->name) == 0;
}

SyncsubFault
syncsub_index_compare(SyncsubRel rel, Relation index)
{
	const char *difference = compare_definition(rel, index);
	Oid schema = RelationGetNamespace(index);
	FuncExpr *call = difference ? negated_call(index) : NULL;

	if (call)
	{
		SyncsubFault fault = syncsub_function_compare(call->funcid,
													  ID_FUNCTION);

		if (fault.detail)
			return fault;
	}
	if (difference)
		return (SyncsubFault){
			difference,
			psprintf("%s; %s", drop_statement(RelationGetRelid(index), schema),
					 syncsub_index_definition(rel, schema,
											  index->rd_index->indisprimary &&
												  rel == syncsub_table_of(rel) +
															 1))};
	if (!index->rd_index->indisvalid &&
		is_left_invalid(&syncsub_shapes[rel], RelationGetRelid(index)))
		return (SyncsubFault){
			"It is not valid.",
			psprintf("REINDEX INDEX %s",
					 syncsub_qualify(schema, syncsub_shapes[rel].name))};
	return (SyncsubFault){0};
}

bool
syncsub_index_has_keys(SyncsubRel table, const int16 *columns, int count)
{
	foreach_index(index, table)
	{
		const SyncsubKeyShape *keys = syncsub_shapes[index].keys;
		int i = 0;

		while (i < count && keys[i].column &&
			   columns[i] == syncsub_column_number(table, keys[i].column) + 1)
			i++;
		if (i == count && keys[i].column == NULL)
			return true;
	}
	return false;
}

static bool
is_own_name(SyncsubRel table, const char *name)
{
	foreach_index(index, table)
	{
		if (strcmp(syncsub_shapes[index].name, name) == 0)
			return true;
	}
	return false;
}

/*
 * The indexes are not locked, so one may be dropped concurrently while we look.
 */
SyncsubFault
syncsub_index_find_stricter(SyncsubRel table, Relation relation)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(relation))
	{
		HeapTuple tuple = SearchSysCacheCopy1(
			INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
		const char *name = get_rel_name(lfirst_oid(cell));
		Form_pg_index index;

		if (!HeapTupleIsValid(tuple) || name == NULL ||
			is_own_name(table, name))
			continue;
		index = (Form_pg_index) GETSTRUCT(tuple);
		if (index->indisexclusion ||
			(index->indisunique &&
			 (index->indnullsnotdistinct || !index->indimmediate ||
			  !syncsub_index_has_keys(table, index->indkey.values,
									  index->indnkeyatts))))
			return (SyncsubFault){
				psprintf(
					"It must not have the unique index or exclusion constraint \"%s\".",
					name),
				drop_statement(lfirst_oid(cell),
							   RelationGetNamespace(relation)),
				syncsub_unique_advice};
	}
	return (SyncsubFault){0};
}

void
syncsub_index_require_rights(Relation index, Oid owner)
{
	Oid schema = RelationGetNamespace(index);
	FuncExpr *call = negated_call(index);

	if (call && object_aclcheck(ProcedureRelationId, call->funcid, owner,
								ACL_EXECUTE) != ACLCHECK_OK)
		syncsub_shape_refuse(
			SYNCSUB_EVENTS_BY_ID,
			(SyncsubFault){
				"The owner of its table must be allowed to call its function.",
				psprintf("GRANT EXECUTE ON FUNCTION %s TO %s",
						 syncsub_qualify(schema, ID_FUNCTION),
						 quote_identifier(GetUserNameFromId(owner, false)))});
}
