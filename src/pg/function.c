/*-------------------------------------------------------------------------
 *
 * function.c
 *	  Users' functions: finding them, and checking who may call them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "pg/compat.h"
#include "pg/extension.h"
#include "pg/function.h"
#include "pg/role.h"
#include "pg/spi.h"
#include "pg/watch.h"

/*
 * These caches decide which function a name stands for, and whether its owner
 * may run it.  The rights on the events table are in its pg_class row, hence
 * RELOID.
 */
static const int watched_caches[] = {PROCOID, NAMESPACEOID, AUTHOID,
									 AUTHMEMROLEMEM, RELOID};
static SyncsubWatch watch = {.syscaches = watched_caches,
							 .nsyscaches = lengthof(watched_caches)};

Form_pg_proc
syncsub_find_function(Oid function, const char *purpose)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s with OID %u does not exist", purpose, function));
	return (Form_pg_proc) GETSTRUCT(tuple);
}

bool
syncsub_is_plain_function(Form_pg_proc function, int nargs)
{
	return function->prokind == PROKIND_FUNCTION &&
		   function->pronargs == nargs && !function->proretset &&
		   !OidIsValid(function->provariadic) &&
		   (function->prorettype == VOIDOID ||
			function->prorettype == RECORDOID ||
			get_typtype(function->prorettype) != TYPTYPE_PSEUDO);
}

bool
syncsub_may_call(Form_pg_proc function, Oid role)
{
	return object_aclcheck(NamespaceRelationId, function->pronamespace, role,
						   ACL_USAGE) == ACLCHECK_OK &&
		   object_aclcheck(ProcedureRelationId, function->oid, role,
						   ACL_EXECUTE) == ACLCHECK_OK;
}

SyncsubFunction
syncsub_function_authorize(Form_pg_proc function, const char *purpose)
{
	SyncsubFunction result = {get_namespace_name(function->pronamespace),
							  NameStr(function->proname),
							  syncsub_current_path()};
	const char *problem;

	if (isAnyTempNamespace(function->pronamespace))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s \"%s\" must not be temporary", purpose, result.name),
				errdetail("Other sessions must be able to call it."));
	if (!has_privs_of_role(GetUserId(), function->proowner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to use %s %s", purpose,
				   format_procedure(function->oid)),
			errdetail(
				"It runs as its owner, so only roles with the privileges of \"%s\" may name it.",
				GetUserNameFromId(function->proowner, false)));
	problem = syncsub_function_problem(&result, purpose,
									   function->proargtypes.values[0]);
	if (problem)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg_internal("%s", problem),
			errhint(
				"It runs as its owner, who needs SELECT on syncsub_events, and the rights to call it."));
	return result;
}

char *
syncsub_function_name(const SyncsubFunction *function)
{
	return quote_qualified_identifier(function->schema, function->name);
}

/* Only a row that was inserted by hand has a bad name, or lacks the path. */
SyncsubFunction
syncsub_function_named(const char *name, char *search_path)
{
	List *parts;

	if (search_path == NULL ||
		!SplitIdentifierString(pstrdup(name), '.', &parts) ||
		list_length(parts) != 2)
		return (SyncsubFunction){"", pstrdup(name)};
	return (SyncsubFunction){linitial(parts), lsecond(parts), search_path};
}

/*
 * Leaves out the schema, so that a message does not depend on the search path.
 */
static const char *
argument_name(Oid type)
{
	if (type == syncsub_extension()->event_array_type)
		return "syncsub_event[]";
	return type == syncsub_extension()->event_type ? "syncsub_event" :
													 format_type_be(type);
}

const char *
syncsub_function_problem(SyncsubFunction *function, const char *purpose,
						 Oid argument)
{
	uint64 changes = syncsub_watch_changes(&watch);
	HeapTuple tuple;
	Form_pg_proc found;
	bool may_call;
	NameData name;

	if (likely(function->checked_at == changes))
		return NULL;

	namestrcpy(&name, function->name);
	tuple = SearchSysCacheCopy3(
		PROCNAMEARGSNSP, NameGetDatum(&name),
		PointerGetDatum(buildoidvector(&argument, 1)),
		ObjectIdGetDatum(get_namespace_oid(function->schema, true)));
	found = HeapTupleIsValid(tuple) ? (Form_pg_proc) GETSTRUCT(tuple) : NULL;
	if (found == NULL || !syncsub_is_plain_function(found, 1))
		return psprintf("%s %s(%s) does not exist", purpose,
						syncsub_function_name(function),
						argument_name(argument));
	function->oid = found->oid;
	function->argument = argument;
	function->owner = found->proowner;
	may_call = syncsub_may_call(found, function->owner);
	heap_freetuple(tuple);

	if (!may_call || !syncsub_may_read(function->owner))
		return psprintf("role \"%s\", which owns %s %s, may not %s",
						GetUserNameFromId(function->owner, false), purpose,
						syncsub_function_name(function),
						may_call ? "read events" : "call it");
	function->checked_at = changes;
	return NULL;
}

static Node *
make_parameter(Oid type)
{
	Param *param = makeNode(Param);

	param->paramkind = PARAM_EXTERN;
	param->paramid = 1;
	param->paramtype = type;
	param->paramtypmod = param->location = -1;
	return (Node *) param;
}

static Node *
parse_parameter(ParseState *pstate, ParamRef *ref)
{
	return make_parameter(get_array_type(
		((const SyncsubFunction *) pstate->p_ref_hook_state)->argument));
}

/*
 * The statement names the function as if it were a column, and this turns that
 * name into a call by OID.  A call by name would fail if an overload had
 * default arguments.
 */
static Node *
parse_call(ParseState *pstate, ColumnRef *name)
{
	const SyncsubFunction *function = pstate->p_ref_hook_state;
	Node *argument = colNameToVar(pstate, "e", true, -1);

	if (argument == NULL)
		argument = make_parameter(function->argument);
	return (Node *) makeFuncExpr(function->oid, get_func_rettype(function->oid),
								 list_make1(argument), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static void
set_up_parser(ParseState *pstate, void *function)
{
	pstate->p_pre_columnref_hook = parse_call;
	pstate->p_paramref_hook = parse_parameter;
	pstate->p_ref_hook_state = function;
}

SPIPlanPtr
syncsub_function_prepare(SyncsubFunction *function, const char *from)
{
	char *sql = psprintf("SELECT %s%s", syncsub_function_name(function), from);

	return syncsub_keep_plan(SPI_prepare_params(sql, set_up_parser, function,
												CURSOR_OPT_GENERIC_PLAN),
							 sql);
}

ParamListInfo
syncsub_function_argument(Oid type, Datum value)
{
	ParamListInfo list = makeParamList(1);

	list->params[0] = (ParamExternData){
		.value = value, .pflags = PARAM_FLAG_CONST, .ptype = type};
	return list;
}
