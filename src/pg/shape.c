/*-------------------------------------------------------------------------
 *
 * shape.c
 *	  Checking that a relation has exactly the shape that pg/schema.c describes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/datum.h"
#include "pg/index_shape.h"

#define MISSING "It must exist under that name, in the extension's schema."
#define VIEW_ADVICE "A dump would lose it. Use a security-barrier view instead."
#define SUBSCRIPTION_ADVICE "Use a subscription instead."

/* The relation that is being compared. */
typedef struct Subject
{
	SyncsubRel rel;
	const SyncsubShape *shape;
	Relation relation;
} Subject;

static const SyncsubFault no_fault = {0};

char *
syncsub_qualify(Oid schema, const char *name)
{
	return quote_qualified_identifier(get_namespace_name(schema), name);
}

static char *
name_of(Oid relid)
{
	return syncsub_qualify(get_rel_namespace(relid), get_rel_name(relid));
}

static const char *
keyword_of(const SyncsubShape *shape)
{
	if (shape->kind == RELKIND_COMPOSITE_TYPE)
		return "TYPE";
	return shape->kind == RELKIND_SEQUENCE ? "SEQUENCE" : "TABLE";
}

static char *
alter(const Subject *subject, const char *action)
{
	return psprintf("ALTER %s %s %s", keyword_of(subject->shape),
					name_of(RelationGetRelid(subject->relation)), action);
}

/*
 * The names and types of a typed table's columns are changed through its type.
 */
static char *
alter_column(const Subject *subject, const char *verb, const char *rest)
{
	bool is_type = subject->shape->kind == RELKIND_COMPOSITE_TYPE;

	if (!is_type && !OidIsValid(subject->relation->rd_rel->reloftype))
		return alter(subject, psprintf("%s %s", verb, rest));
	return psprintf(
		"ALTER TYPE %s %s ATTRIBUTE %s CASCADE",
		syncsub_qualify(RelationGetNamespace(subject->relation),
						is_type ? subject->shape->name : "syncsub_event"),
		verb, rest);
}

static SyncsubFault
compare_column(const Subject *subject, const SyncsubColumnShape *column,
			   Form_pg_attribute found)
{
	const char *name = quote_identifier(column->name);

	if (found->attisdropped)
		return (SyncsubFault){
			psprintf("It must have column \"%s\".", column->name)};
	if (namestrcmp(&found->attname, column->name) != 0)
		return (SyncsubFault){
			psprintf("Column %d must be \"%s\".", found->attnum, column->name),
			alter_column(subject, "RENAME",
						 psprintf("%s TO %s",
								  quote_identifier(NameStr(found->attname)),
								  name))};
	if (found->atttypid != column->type || found->atttypmod != -1 ||
		found->attcollation != syncsub_column_collation(column))
	{
		char *type = psprintf("%s%s", format_type_be(column->type),
							  column->c_collation ? " COLLATE \"C\"" : "");

		return (SyncsubFault){
			psprintf("Column \"%s\" must have type %s.", column->name, type),
			can_coerce_type(1, &found->atttypid, &column->type,
							COERCION_ASSIGNMENT) ?
				alter_column(subject, "ALTER",
							 psprintf("%s TYPE %s", name, type)) :
				NULL};
	}
	if (found->attstorage == TYPSTORAGE_PLAIN && found->attlen == -1)
		return (SyncsubFault){
			psprintf("Column \"%s\" must be able to hold large values.",
					 column->name),
			alter(subject, psprintf("ALTER %s SET STORAGE EXTENDED", name))};
	if (found->attidentity)
		return (SyncsubFault){
			psprintf("Column \"%s\" must not be an identity.", column->name),
			alter(subject, psprintf("ALTER %s DROP IDENTITY", name))};
	if (column->needs_default && !found->atthasdef)
		return (SyncsubFault){
			psprintf("Column \"%s\" must have its default.", column->name)};

	/* Users may require more of their events, but not of our bookkeeping. */
	if (subject->shape->kind == RELKIND_COMPOSITE_TYPE ||
		found->attnotnull == column->not_null ||
		(found->attnotnull && subject->rel == SYNCSUB_EVENTS))
		return no_fault;
	return (SyncsubFault){
		psprintf("Column \"%s\" must %s NOT NULL.", column->name,
				 column->not_null ? "be" : "not be"),
		alter(subject, psprintf("ALTER %s %s NOT NULL", name,
								column->not_null ? "SET" : "DROP"))};
}

static SyncsubFault
compare_columns(const Subject *subject)
{
	const SyncsubColumnShape *columns = subject->shape->columns;
	TupleDesc desc = RelationGetDescr(subject->relation);
	int i;

	for (i = 0; columns[i].name; i++)
	{
		SyncsubFault fault =
			i < desc->natts ?
				compare_column(subject, &columns[i], TupleDescAttr(desc, i)) :
				(SyncsubFault){
					psprintf("It must have column \"%s\".", columns[i].name)};

		if (fault.detail)
			return fault;
	}
	if (i < desc->natts)
		return (SyncsubFault){
			psprintf("It must not have, or have had, a column after \"%s\".",
					 columns[i - 1].name),
			.advice = "Keep that in a table of your own."};
	return no_fault;
}

HeapTuple
syncsub_catalog_row(Oid catalog, Oid index, AttrNumber column, Oid relid)
{
	Relation table = table_open(catalog, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(table, index, true, NULL, 1, &key);
	tuple = heap_copytuple(systable_getnext(scan));
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return tuple;
}

static SyncsubFault
compare_inheritance(const Subject *subject)
{
	Oid relid = RelationGetRelid(subject->relation);
	HeapTuple tuple = syncsub_catalog_row(InheritsRelationId,
										  InheritsRelidSeqnoIndexId,
										  Anum_pg_inherits_inhrelid, relid);
	Form_pg_inherits link;

	if (tuple == NULL && subject->relation->rd_rel->relhassubclass)
		tuple = syncsub_catalog_row(InheritsRelationId, InheritsParentIndexId,
									Anum_pg_inherits_inhparent, relid);
	if (tuple == NULL)
		return no_fault;
	link = (Form_pg_inherits) GETSTRUCT(tuple);
	return (SyncsubFault){
		"It must not have a parent or a child.",
		get_rel_relispartition(link->inhrelid) ?
			psprintf("ALTER TABLE %s DETACH PARTITION %s",
					 name_of(link->inhparent), name_of(link->inhrelid)) :
			psprintf("ALTER TABLE %s NO INHERIT %s", name_of(link->inhrelid),
					 name_of(link->inhparent))};
}

static char *
drop_from(const Subject *subject, const char *kind, const char *name)
{
	return psprintf("DROP %s %s ON %s", kind, quote_identifier(name),
					name_of(RelationGetRelid(subject->relation)));
}

static SyncsubFault
compare_policies_and_rules(const Subject *subject)
{
	Form_pg_class class = subject->relation->rd_rel;
	HeapTuple tuple;

	if (class->relrowsecurity || class->relforcerowsecurity)
		return (SyncsubFault){
			"It must not have row security.",
			alter(subject,
				  "DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY"),
			VIEW_ADVICE};
	tuple = syncsub_catalog_row(PolicyRelationId, PolicyPolrelidPolnameIndexId,
								Anum_pg_policy_polrelid, class->oid);
	if (tuple)
		return (SyncsubFault){
			"It must not have a row-security policy.",
			drop_from(subject, "POLICY",
					  NameStr(((Form_pg_policy) GETSTRUCT(tuple))->polname)),
			VIEW_ADVICE};
	tuple = class->relhasrules ?
				syncsub_catalog_row(RewriteRelationId,
									RewriteRelRulenameIndexId,
									Anum_pg_rewrite_ev_class, class->oid) :
				NULL;
	if (tuple)
		return (SyncsubFault){
			"It must not have a rule.",
			drop_from(subject, "RULE",
					  NameStr(((Form_pg_rewrite) GETSTRUCT(tuple))->rulename)),
			SUBSCRIPTION_ADVICE};
	return no_fault;
}

const SyncsubTriggerShape *
syncsub_own_trigger(SyncsubRel table, const char *name)
{
	for (const SyncsubTriggerShape *trigger = syncsub_shapes[table].triggers;
		 trigger->name; trigger++)
	{
		if (strcmp(trigger->name, name) == 0)
			return trigger;
	}
	return NULL;
}

bool
syncsub_is_own_function(Oid function, const char *name)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	bool isnull;

	return HeapTupleIsValid(tuple) &&
		   syncsub_text_is(
			   SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull),
			   name);
}

SyncsubFault
syncsub_function_compare(Oid function, const char *name)
{
	if (syncsub_is_own_function(function, name) ||
		getExtensionOfObject(ProcedureRelationId, function) !=
			get_extension_oid("syncsub", false) ||
		strcmp(get_func_name(function), name) != 0)
		return no_fault;
	return (SyncsubFault){
		psprintf("Its function \"%s\" has been replaced.", name)};
}

const Trigger *
syncsub_find_trigger(Relation table, const char *name)
{
	const TriggerDesc *triggers = table->trigdesc;

	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		if (strcmp(triggers->triggers[i].tgname, name) == 0)
			return &triggers->triggers[i];
	}
	return NULL;
}

static char *
trigger_definition(const Subject *subject, const SyncsubTriggerShape *trigger)
{
	/* These are the bits from TRIGGER_TYPE_INSERT upwards. */
	static const char *const events[] = {"INSERT", "DELETE", "UPDATE",
										 "TRUNCATE"};
	const char *separator = TRIGGER_FOR_BEFORE(trigger->type) ? "BEFORE" :
																"AFTER";
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE OR REPLACE TRIGGER %s", trigger->name);
	for (int i = 0; i < lengthof(events); i++)
	{
		if (trigger->type & TRIGGER_TYPE_INSERT << i)
		{
			appendStringInfo(&sql, " %s %s", separator, events[i]);
			separator = "OR";
		}
	}
	appendStringInfo(
		&sql, " ON %s FOR EACH %s EXECUTE FUNCTION %s(); %s",
		name_of(RelationGetRelid(subject->relation)),
		TRIGGER_FOR_ROW(trigger->type) ? "ROW" : "STATEMENT",
		syncsub_qualify(RelationGetNamespace(subject->relation), trigger->name),
		alter(subject, psprintf("ENABLE ALWAYS TRIGGER %s", trigger->name)));
	return sql.data;
}

static SyncsubFault
compare_trigger(const Subject *subject, const SyncsubTriggerShape *shape)
{
	const Trigger *found = syncsub_find_trigger(subject->relation, shape->name);
	Oid function = found ? found->tgfoid : InvalidOid;
	SyncsubFault fault;

	if (found && found->tgtype == shape->type &&
		found->tgenabled == TRIGGER_FIRES_ALWAYS && found->tgnattr == 0 &&
		found->tgqual == NULL && syncsub_is_own_function(function, shape->name))
		return no_fault;
	fault = syncsub_function_compare(function, shape->name);
	if (fault.detail)
		return fault;
	return (SyncsubFault){
		psprintf(
			"It must have its trigger \"%s\", unchanged and enabled ALWAYS.",
			shape->name),
		trigger_definition(subject, shape)};
}

/*
 * Appends fire no BEFORE trigger, and one could keep erasure from changing a
 * row.
 */
static SyncsubFault
compare_triggers(const Subject *subject)
{
	const TriggerDesc *triggers = subject->relation->trigdesc;

	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		const Trigger *found = &triggers->triggers[i];

		if (TRIGGER_FOR_BEFORE(found->tgtype) &&
			(TRIGGER_FOR_ROW(found->tgtype) ||
			 TRIGGER_FOR_INSERT(found->tgtype)) &&
			syncsub_own_trigger(subject->rel, found->tgname) == NULL)
		{
			const char *name = pstrdup(found->tgname);

			return (SyncsubFault){
				psprintf("It must not have the BEFORE trigger \"%s\".", name),
				drop_from(subject, "TRIGGER", name), syncsub_unique_advice};
		}
	}
	for (const SyncsubTriggerShape *trigger = subject->shape->triggers;
		 trigger->name; trigger++)
	{
		SyncsubFault fault = compare_trigger(subject, trigger);

		if (fault.detail)
			return fault;
	}
	return no_fault;
}

static SyncsubFault
compare_storage(const Subject *subject)
{
	if (subject->relation->rd_rel->relam != HEAP_TABLE_AM_OID)
		return (SyncsubFault){"Its access method must be heap.",
							  alter(subject, "SET ACCESS METHOD heap")};
	return no_fault;
}

static SyncsubFault
compare_row_type(const Subject *subject)
{
	Form_pg_class class = subject->relation->rd_rel;

	if (subject->rel == SYNCSUB_EVENTS &&
		(!OidIsValid(class->reloftype) ||
		 get_typ_typrelid(class->reloftype) !=
			 get_relname_relid("syncsub_event", class->relnamespace)))
		return (SyncsubFault){
			"It must be a table of type syncsub_event.",
			alter(subject,
				  psprintf("OF %s", syncsub_qualify(
										RelationGetNamespace(subject->relation),
										"syncsub_event")))};
	return no_fault;
}

static SyncsubFault
compare_indexes(const Subject *subject)
{
	return syncsub_index_find_stricter(subject->rel, subject->relation);
}

static SyncsubFault
compare_table(const Subject *subject)
{
	static SyncsubFault (*const steps[])(const Subject *) = {
		compare_storage,  compare_inheritance,		  compare_columns,
		compare_row_type, compare_policies_and_rules, compare_triggers,
		compare_indexes};
	SyncsubFault fault = no_fault;

	for (int i = 0; i < lengthof(steps) && fault.detail == NULL; i++)
		fault = steps[i](subject);
	return fault;
}

/* Dropping the table that owns a sequence would drop the whole extension. */
static SyncsubFault
compare_sequence(const Subject *subject)
{
	Oid table;
	int32 column;

	if (sequenceIsOwned(RelationGetRelid(subject->relation), DEPENDENCY_AUTO,
						&table, &column))
		return (SyncsubFault){"It must not be owned by a column.",
							  alter(subject, "OWNED BY NONE")};
	return no_fault;
}

SyncsubFault
syncsub_shape_compare(SyncsubRel rel, Relation relation)
{
	const Subject subject = {rel, &syncsub_shapes[rel], relation};

	if (relation->rd_rel->relkind != subject.shape->kind)
		return (SyncsubFault){
			"Another kind of relation has its name.",
			psprintf("ALTER %s %s RENAME TO renamed_%u",
					 relation->rd_rel->relkind == RELKIND_COMPOSITE_TYPE ?
						 "TYPE" :
						 "TABLE",
					 name_of(RelationGetRelid(relation)),
					 RelationGetRelid(relation))};
	if (subject.shape->kind == RELKIND_INDEX)
		return syncsub_index_compare(rel, relation);
	if (!RelationIsPermanent(relation))
		return (SyncsubFault){"It must be logged, or a crash would empty it.",
							  alter(&subject, "SET LOGGED")};
	if (subject.shape->kind == RELKIND_RELATION)
		return compare_table(&subject);
	return subject.shape->columns ? compare_columns(&subject) :
									compare_sequence(&subject);
}

/*
 * Finds a member of the extension that is of this kind, and not where any
 * should be.
 */
static Oid
find_stray_member(char kind, Oid schema)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(classes, InvalidOid, false, NULL, 0,
										  NULL);
	Oid extension = get_extension_oid("syncsub", false);
	Oid stray = InvalidOid;
	HeapTuple tuple;

	while (!OidIsValid(stray) &&
		   HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);
		bool in_place = false;

		for (SyncsubRel rel = 0; rel < SYNCSUB_NRELS; rel++)
			in_place |= class->relnamespace == schema &&
						namestrcmp(&class->relname, syncsub_shapes[rel].name) ==
							0;
		if (class->relkind == kind && !in_place &&
			extension ==
				(kind == RELKIND_COMPOSITE_TYPE ?
					 getExtensionOfObject(TypeRelationId, class->reltype) :
					 getExtensionOfObject(RelationRelationId, class->oid)))
			stray = class->oid;
	}
	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return stray;
}

/* An index may have gone with one of its columns, which is then the fault. */
static SyncsubFault
missing_index(SyncsubRel rel, Oid schema)
{
	SyncsubRel table = syncsub_table_of(rel);
	Subject subject = {
		table, &syncsub_shapes[table],
		try_relation_open(get_relname_relid(syncsub_shapes[table].name, schema),
						  AccessShareLock)};
	SyncsubFault fault = no_fault;
	bool primary = rel == table + 1;

	if (subject.relation)
	{
		fault = compare_columns(&subject);
		primary &= !OidIsValid(
			RelationGetPrimaryKeyIndex(subject.relation, true));
		relation_close(subject.relation, AccessShareLock);
	}
	if (fault.detail)
		return fault;
	return (SyncsubFault){MISSING,
						  syncsub_index_definition(rel, schema, primary)};
}

SyncsubFault
syncsub_shape_missing(SyncsubRel rel, Oid schema)
{
	const SyncsubShape *shape = &syncsub_shapes[rel];
	SyncsubFault fault = {MISSING};
	Oid stray;

	if (shape->kind == RELKIND_INDEX)
		return missing_index(rel, schema);
	stray = find_stray_member(shape->kind, schema);
	if (OidIsValid(stray))
		fault.repair = psprintf(
			"ALTER %s %s %s", keyword_of(shape), name_of(stray),
			get_rel_namespace(stray) == schema ?
				psprintf("RENAME TO %s", shape->name) :
				psprintf("SET SCHEMA %s",
						 quote_identifier(get_namespace_name(schema))));
	return fault;
}

void
syncsub_shape_refuse(SyncsubRel rel, SyncsubFault fault)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("\"%s\" is not as extension syncsub created it",
			   syncsub_shapes[rel].name),
		errdetail_internal("%s", fault.detail),
		fault.repair ?
			errhint("To repair it, run: %s", fault.repair) :
			errhint(
				"Drop any column that was added, and then dump the database and restore it. If a column is lost, restore a backup."));
}
