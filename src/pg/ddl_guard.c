/*-------------------------------------------------------------------------
 *
 * ddl_guard.c
 *	  Refusing DDL that would damage the extension's objects.
 *
 * There is one rule for tables, indexes, sequences and the type: after the
 * statement, each that had its shape must still have it.  One that was damaged
 * before may be changed freely, so that it can be repaired step by step.
 * Functions and views can only get another owner or comment.  The shape shows
 * neither the rows nor the text of a default, so those are guarded apart.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/ddl_guard.h"
#include "pg/extension.h"
#include "pg/index_shape.h"

/* The relations that were damaged already when a statement began. */
static bool damaged[SYNCSUB_NRELS];
static TimestampTz damaged_at = 0;

/*
 * Returns the extension's schema, or InvalidOid if there is nothing to guard
 * now.
 */
static Oid
guarded_schema(void)
{
	if (IsBinaryUpgrade || syncsub_extension_script_is_running())
		return InvalidOid;
	return syncsub_extension_current_schema();
}

static Oid
find_relation(SyncsubRel rel, Oid schema)
{
	return get_relname_relid(syncsub_shapes[rel].name, schema);
}

/* A relation that somebody else is changing is left to their own check. */
static SyncsubFault
find_fault(SyncsubRel rel, Oid schema)
{
	Oid relid = find_relation(rel, schema);
	SyncsubFault fault = {0};

	if (!OidIsValid(relid))
		return syncsub_shape_missing(rel, schema);
	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return fault;
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)))
	{
		Relation relation = relation_open(relid, NoLock);

		fault = syncsub_shape_compare(rel, relation);
		relation_close(relation, NoLock);
	}
	UnlockRelationOid(relid, AccessShareLock);
	return fault;
}

static void
refuse(const char *name, SyncsubFault fault)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"cannot make this change to \"%s\", which belongs to extension syncsub",
			name),
		errdetail_internal("%s", fault.detail),
		errhint(
			"%s",
			fault.advice ?
				fault.advice :
				"Leave it as it is. Have migration tools pass over the objects whose names begin with \"syncsub_\"."));
}

static bool
was_damaged(SyncsubRel rel)
{
	return damaged_at == GetCurrentStatementStartTimestamp() && damaged[rel];
}

static void
refuse_new_faults(Oid schema)
{
	for (SyncsubRel rel = 0; rel < SYNCSUB_NRELS; rel++)
	{
		SyncsubFault fault;

		if (was_damaged(rel) || was_damaged(syncsub_table_of(rel)))
			continue;
		fault = find_fault(rel, schema);
		if (fault.detail)
			refuse(syncsub_shapes[rel].name, fault);
	}
}

/* Returns which of our relations this is, or SYNCSUB_NRELS if it is none. */
static SyncsubRel
identify(Oid relid, Oid schema)
{
	SyncsubRel rel = 0;

	while (rel < SYNCSUB_NRELS &&
		   (!OidIsValid(relid) || relid != find_relation(rel, schema)))
		rel++;
	return rel;
}

/*
 * The caller's search path is not in force here, so a bare name is taken for
 * ours.
 */
static Oid
resolve(const RangeVar *name, Oid schema)
{
	if (name->schemaname && get_namespace_oid(name->schemaname, true) != schema)
		return InvalidOid;
	return get_relname_relid(name->relname, schema);
}

static void
check_concurrent_create(const IndexStmt *statement, Oid schema)
{
	Oid relid = resolve(statement->relation, schema);
	SyncsubRel table = identify(relid, schema);
	int16 *columns = palloc0(sizeof(int16) *
							 list_length(statement->indexParams));
	ListCell *cell;

	if (!statement->unique || table == SYNCSUB_NRELS)
		return;
	foreach(cell, statement->indexParams)
	{
		const char *name = lfirst_node(IndexElem, cell)->name;

		if (name)
			columns[foreach_current_index(cell)] = get_attnum(relid, name);
	}
	if (statement->nulls_not_distinct ||
		!syncsub_index_has_keys(table, columns,
								list_length(statement->indexParams)))
		refuse(syncsub_shapes[table].name,
			   (SyncsubFault){"It must not have another unique index.",
							  .advice = syncsub_unique_advice});
}

static void
check_concurrent_drop(const DropStmt *statement, Oid schema)
{
	SyncsubRel index = identify(
		resolve(makeRangeVarFromNameList(linitial(statement->objects)), schema),
		schema);

	if (index != SYNCSUB_NRELS && !damaged[index])
		refuse(syncsub_shapes[index].name,
			   syncsub_shape_missing(index, schema));
}

/*
 * A statement with CONCURRENTLY commits as it goes, so it must be refused
 * before it begins.  It is always the client's whole query.
 */
static void
check_concurrent_statement(Oid schema)
{
	List *statements;
	Node *statement;

	if (debug_query_string == NULL || IsTransactionBlock())
		return;
	statements = raw_parser(debug_query_string, RAW_PARSE_DEFAULT);
	statement = list_length(statements) == 1 ?
					linitial_node(RawStmt, statements)->stmt :
					NULL;
	if (statement && IsA(statement, IndexStmt) &&
		((IndexStmt *) statement)->concurrent)
		check_concurrent_create((IndexStmt *) statement, schema);
	if (statement && IsA(statement, DropStmt) &&
		((DropStmt *) statement)->concurrent)
		check_concurrent_drop((DropStmt *) statement, schema);
}

void
syncsub_guard_before(void)
{
	Oid schema = guarded_schema();

	if (!OidIsValid(schema))
		return;
	for (SyncsubRel rel = 0; rel < SYNCSUB_NRELS; rel++)
		damaged[rel] = find_fault(rel, schema).detail != NULL;
	damaged_at = GetCurrentStatementStartTimestamp();
	check_concurrent_statement(schema);
}

/*
 * Tells whether an ALTER TABLE has a subcommand of this type, or if not
 * "of_type", of another.
 */
static bool
has_subcommand(const Node *statement, AlterTableType type, bool of_type)
{
	ListCell *cell;

	foreach(cell, IsA(statement, AlterTableStmt) ?
					  ((const AlterTableStmt *) statement)->cmds :
					  NIL)
	{
		if ((lfirst_node(AlterTableCmd, cell)->subtype == type) == of_type)
			return true;
	}
	return false;
}

static bool
changes_only_owner(const Node *statement)
{
	return IsA(statement, AlterOwnerStmt) ||
		   (IsA(statement, AlterTableStmt) &&
			!has_subcommand(statement, AT_ChangeOwner, false));
}

/* ALTER ... TYPE ... USING changes rows, and fires no trigger. */
static void
refuse_new_values(const Node *statement, SyncsubRel table)
{
	if (!was_damaged(table) &&
		(has_subcommand(statement, AT_AlterColumnType, true) ||
		 has_subcommand(statement, AT_ColumnDefault, true)))
		refuse(syncsub_shapes[table].name,
			   (SyncsubFault){
				   "Its columns must keep their types, values and defaults."});
}

/*
 * Restores and test fixtures disable and enable all of a table's triggers, to
 * get past foreign keys.  That is allowed, but leaves ours firing always.
 */
static void
keep_triggers_enabled(SyncsubRel table, Oid relid)
{
	for (const SyncsubTriggerShape *trigger = syncsub_shapes[table].triggers;
		 trigger && trigger->name; trigger++)
	{
		Relation relation = relation_open(relid, AccessShareLock);
		const Trigger *found = syncsub_find_trigger(relation, trigger->name);

		if (found && found->tgenabled != TRIGGER_FIRES_ALWAYS)
		{
			LockRelationOid(relid, ShareRowExclusiveLock);
			EnableDisableTrigger(relation, trigger->name, InvalidOid,
								 TRIGGER_FIRES_ALWAYS, false, false,
								 ShareRowExclusiveLock);
			CommandCounterIncrement();
		}
		relation_close(relation, NoLock);
	}
}

/* Returns what the command has added to one of our tables, or NULL. */
static const char *
find_addition(const CollectedCommand *command, SyncsubRel table, Oid schema)
{
	const Node *statement = command->parsetree;

	if (IsA(statement, IndexStmt))
		return command->type == SCT_Simple &&
					   identify(command->d.simple.address.objectId, schema) ==
						   SYNCSUB_NRELS ?
				   "an index" :
				   NULL;
	if (IsA(statement, CreateTrigStmt))
		return syncsub_own_trigger(
				   table, ((const CreateTrigStmt *) statement)->trigname) ?
				   NULL :
				   "a trigger";
	if (was_damaged(table + 1))
		return NULL;
	return has_subcommand(statement, AT_AddConstraint, true) ? "a constraint" :
															   NULL;
}

void
syncsub_guard_after(const CollectedCommand *command, ObjectAddress member)
{
	Oid schema = guarded_schema();
	const Node *statement = command->parsetree;
	SyncsubRel table = SYNCSUB_NRELS;
	const char *addition;

	if (!OidIsValid(schema) || statement == NULL ||
		IsA(statement, CommentStmt) || IsA(statement, SecLabelStmt))
		return;

	/*
	 * At the end of an update, the commands of its script are reported again.
	 * Those of another extension's script were checked as they ran.
	 */
	if ((command->in_extension && !creating_extension) ||
		IsA(statement, AlterExtensionStmt))
		return;
	if (IsA(statement, AlterExtensionContentsStmt))
		refuse(
			"syncsub",
			(SyncsubFault){"Dumps and updates rely on its list of members."});
	if (member.classId == ProcedureRelationId && !changes_only_owner(statement))
		refuse(get_func_name(member.objectId),
			   (SyncsubFault){
				   "Only its owner, comment and privileges can be changed.",
				   .advice = "Wrap it in a function of your own instead."});
	if (member.classId == RelationRelationId &&
		get_rel_relkind(member.objectId) == RELKIND_VIEW &&
		!changes_only_owner(statement))
		refuse(get_rel_name(member.objectId),
			   (SyncsubFault){
				   "Only its owner, comment and privileges can be changed.",
				   .advice = "Make a view of your own instead."});

	if (member.classId == RelationRelationId &&
		get_rel_relkind(member.objectId) == RELKIND_RELATION)
		table = identify(member.objectId, schema);
	if (table != SYNCSUB_NRELS)
		keep_triggers_enabled(table, member.objectId);
	refuse_new_faults(schema);
	if (table == SYNCSUB_NRELS)
		return;

	refuse_new_values(statement, table);
	addition = find_addition(command, table, schema);
	if (addition)
		ereport(
			WARNING,
			errmsg("%s on \"%s\" is left out of dumps", addition,
				   syncsub_shapes[table].name),
			errhint(
				"The table belongs to extension syncsub. Repeat this statement after a restore."));
}

void
syncsub_guard_after_drop(void)
{
	Oid schema = guarded_schema();

	if (OidIsValid(schema))
		refuse_new_faults(schema);
}
