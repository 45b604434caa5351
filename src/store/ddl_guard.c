/*-------------------------------------------------------------------------
 *
 * ddl_guard.c
 *	  Checking what users add to the extension's tables.
 *
 * pg_dump leaves all such things out.  What would open the data or break the
 * store is refused, before any work on it begins; the rest gets a warning.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/extension.h"
#include "pg/shape.h"
#include "store/ddl_guard.h"
#include "store/restore.h"
#include "store/untagged.h"

#define VIEW_HINT "A dump would lose it. Use a security-barrier view instead."
#define SUBSCRIPTION_HINT "Guard the rule with a required subscription instead."

/* A statement that may add something to a table. */
typedef struct Addition
{
	const RangeVar *table;
	const char *what;
	const char *refusal; /* a hint; NULL if it is allowed */
} Addition;

static Addition
classify_alteration(const RangeVar *table, const AlterTableCmd *command)
{
	ConstrType type;

	if (command->subtype == AT_EnableRowSecurity ||
		command->subtype == AT_ForceRowSecurity)
		return (Addition){table, "row security", VIEW_HINT};
	if (command->subtype == AT_AddColumn)
		return (Addition){table, "a column", "Keep it in a table of your own."};
	if (command->subtype == AT_SetUnLogged)
		return (Addition){table, "the UNLOGGED option",
						  "A crash would empty the table."};
	if (command->subtype != AT_AddConstraint)
		return (Addition){0};

	type = castNode(Constraint, command->def)->contype;
	if (type == CONSTR_PRIMARY || type == CONSTR_UNIQUE ||
		type == CONSTR_EXCLUSION)
		return (Addition){table, "a unique or exclusion constraint",
						  SUBSCRIPTION_HINT};
	return (Addition){table, "a constraint"};
}

static Addition
classify(Node *statement)
{
	Addition result = {0};
	ListCell *cell;

	switch (nodeTag(statement))
	{
		case T_IndexStmt:
			if (((IndexStmt *) statement)->unique)
				return (Addition){((IndexStmt *) statement)->relation,
								  "a unique index", SUBSCRIPTION_HINT};
			return (Addition){((IndexStmt *) statement)->relation, "an index"};
		case T_CreateTrigStmt:
		{
			const CreateTrigStmt *trigger = (CreateTrigStmt *) statement;

			if (trigger->timing == TRIGGER_TYPE_BEFORE &&
				(trigger->row || TRIGGER_FOR_INSERT(trigger->events)))
				return (Addition){trigger->relation, "a BEFORE trigger",
								  SUBSCRIPTION_HINT};
			return (Addition){trigger->relation, "a trigger"};
		}
		case T_CreatePolicyStmt:
			return (Addition){((CreatePolicyStmt *) statement)->table,
							  "a row-security policy", VIEW_HINT};
		case T_RuleStmt:
			return (Addition){((RuleStmt *) statement)->relation, "a rule",
							  "Use a subscription instead."};
		case T_AlterTableStmt:
			foreach(cell, ((AlterTableStmt *) statement)->cmds)
			{
				Addition addition = classify_alteration(
					((AlterTableStmt *) statement)->relation, lfirst(cell));

				if (addition.table && result.refusal == NULL)
					result = addition;
			}
			return result;
		default:
			return result;
	}
}

/* Returns the OID if the table is ours, unless our own script is running. */
static Oid
find_our_table(const RangeVar *table)
{
	Oid extension = get_extension_oid("syncsub", true);
	Oid relid = RangeVarGetRelid(table, NoLock, true);

	if (IsBinaryUpgrade || !OidIsValid(relid) || !OidIsValid(extension) ||
		getExtensionOfObject(RelationRelationId, relid) != extension ||
		(creating_extension && CurrentExtensionObject == extension))
		return InvalidOid;
	return relid;
}

/*
 * A restore may end with ENABLE TRIGGER ALL, after which a trigger no longer
 * fires for logical replication.  Ours must, so they are enabled ALWAYS again.
 */
static void
restore_triggers(const AlterTableStmt *statement)
{

	bool enables = false;
	ListCell *cell;
	Oid relid;
	Relation table;
	List *commands = NIL;

	foreach(cell, statement->cmds)
	{
		AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;

		enables |= type == AT_EnableTrig || type == AT_EnableTrigAll ||
				   type == AT_EnableTrigUser;
	}
	relid = enables ? find_our_table(statement->relation) : InvalidOid;
	if (!OidIsValid(relid))
		return;

	table = relation_open(relid, AccessShareLock);
	for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++)
	{
		const char *name = table->trigdesc->triggers[i].tgname;

		if (syncsub_is_own_trigger(name))
			commands = lappend(
				commands,
				psprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s",
						 quote_qualified_identifier(
							 get_namespace_name(RelationGetNamespace(table)),
							 RelationGetRelationName(table)),
						 name));
	}
	relation_close(table, NoLock);

	SPI_connect();
	foreach(cell, commands)
		SPI_execute(lfirst(cell), false, 0);
	SPI_finish();
}

static void
check_addition(Addition addition)
{
	Oid relid = addition.table ? find_our_table(addition.table) : InvalidOid;

	if (!OidIsValid(relid))
		return;
	if (addition.refusal)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot add %s to \"%s\"", addition.what,
					   addition.table->relname),
				errhint("%s", addition.refusal));
	/* For anybody else, the statement is about to fail. */
	if (pg_class_aclcheck(relid, GetUserId(), ACL_TRIGGER) == ACLCHECK_OK)
		ereport(
			WARNING,
			errmsg("%s on \"%s\" is left out of dumps", addition.what,
				   addition.table->relname),
			errhint(
				"The table belongs to extension syncsub. Repeat this statement after a restore or an upgrade."));
}

void
syncsub_guard_before_ddl(Node *statement)
{
	check_addition(classify(statement));
}

/* A restore that disables our triggers leaves their work to us. */
static void
stand_in_for_triggers(const AlterTableStmt *statement)
{
	AlterTableType type =
		linitial_node(AlterTableCmd, statement->cmds)->subtype;
	Oid relid;

	if (type != AT_DisableTrigAll && type != AT_EnableTrigAll)
		return;
	relid = find_our_table(statement->relation);
	if (!OidIsValid(relid))
		return;
	syncsub_restore_begin();
	if (type == AT_EnableTrigAll &&
		relid == syncsub_extension()->rels[SYNCSUB_EVENTS])
		syncsub_untagged_note_all();
}

void
syncsub_guard_after_ddl(Node *statement)
{
	if (!IsA(statement, AlterTableStmt))
		return;
	restore_triggers((AlterTableStmt *) statement);
	if (syncsub_session_runs_dump())
		stand_in_for_triggers((AlterTableStmt *) statement);
}
