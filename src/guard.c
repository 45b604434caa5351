/*-------------------------------------------------------------------------
 *
 * guard.c
 *	  Checking what users add to the extension's tables.
 *
 * pg_dump leaves all such things out.  What would open the data or break the
 * store is refused, before any work on it begins; the rest gets a warning.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_trigger.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/acl.h"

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

PG_FUNCTION_INFO_V1(syncsub_guard);
Datum
syncsub_guard(PG_FUNCTION_ARGS)
{
	Addition addition;
	Oid extension;
	Oid relid;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("syncsub_guard() must be called as an event trigger"));
	addition = classify(((EventTriggerData *) fcinfo->context)->parsetree);
	if (addition.table == NULL || IsBinaryUpgrade)
		PG_RETURN_VOID();

	extension = get_extension_oid("syncsub", true);
	relid = RangeVarGetRelid(addition.table, NoLock, true);
	if (!OidIsValid(relid) || !OidIsValid(extension) ||
		getExtensionOfObject(RelationRelationId, relid) != extension ||
		(creating_extension && CurrentExtensionObject == extension))
		PG_RETURN_VOID();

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
	PG_RETURN_VOID();
}
