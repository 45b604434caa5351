/*-------------------------------------------------------------------------
 *
 * handler.c
 *	  Finding a subscription's handler, checking its rights, and calling it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_node.h"
#include "parser/parse_relation.h"
#include "tcop/dest.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/extension.h"
#include "pg/timeout.h"
#include "pg/watch.h"
#include "store/dcb_lock.h"
#include "subscription/handler.h"

/* A destination that only counts rows. */
typedef struct Counter
{
	DestReceiver receiver;
	int *count;
} Counter;

/*
 * These caches decide which function a handler is, and whether its owner may
 * run it.  The rights on the events table are in its pg_class row, hence
 * RELOID.
 */
static const int watched_caches[] = {PROCOID, NAMESPACEOID, AUTHOID,
									 AUTHMEMROLEMEM, RELOID};
static SyncsubWatch watch = {.syscaches = watched_caches,
							 .nsyscaches = lengthof(watched_caches)};

static Oid
argument_type(const SyncsubHandler *handler)
{
	return handler->takes_array ? syncsub_extension()->event_array_type :
								  syncsub_extension()->event_type;
}

Form_pg_proc
syncsub_find_function(Oid function, const char *role)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s with OID %u does not exist", role, function));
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

SyncsubHandler
syncsub_handler_define(Oid function)
{
	Form_pg_proc proc = syncsub_find_function(function, "handler");
	SyncsubHandler handler = {.schema = get_namespace_name(proc->pronamespace),
							  .name = NameStr(proc->proname),
							  .search_path = syncsub_current_path()};
	const char *problem;

	handler.takes_array = proc->pronargs > 0 &&
						  proc->proargtypes.values[0] ==
							  syncsub_extension()->event_array_type;
	if (!syncsub_is_plain_function(proc, 1) ||
		proc->proargtypes.values[0] != argument_type(&handler))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s cannot be a handler", format_procedure(function)),
			errdetail(
				"A handler is a function that takes one syncsub_event or one syncsub_event[], and does not return a set."));
	if (isAnyTempNamespace(proc->pronamespace))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("temporary function \"%s\" cannot be a handler",
				   handler.name),
			errdetail("Every session that writes must be able to call it."));
	if (!has_privs_of_role(GetUserId(), proc->proowner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to subscribe handler %s",
				   format_procedure(function)),
			errdetail(
				"A handler runs as its owner, so only roles with the privileges of \"%s\" may subscribe it.",
				GetUserNameFromId(proc->proowner, false)));
	problem = syncsub_handler_problem(&handler);
	if (problem)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg_internal("%s", problem),
			errhint(
				"A handler runs as its owner, who needs SELECT on syncsub_events, and the rights to call it."));
	return handler;
}

const char *
syncsub_handler_problem(SyncsubHandler *handler)
{
	uint64 changes = syncsub_watch_changes(&watch);
	const char *name;
	Oid type;
	HeapTuple tuple;
	Form_pg_proc function;
	bool may_call;
	NameData proname;

	if (likely(handler->checked_at == changes))
		return NULL;

	name = quote_qualified_identifier(handler->schema, handler->name);
	type = argument_type(handler);
	namestrcpy(&proname, handler->name);
	tuple = SearchSysCache3(
		PROCNAMEARGSNSP, NameGetDatum(&proname),
		PointerGetDatum(buildoidvector(&type, 1)),
		ObjectIdGetDatum(get_namespace_oid(handler->schema, true)));
	if (!HeapTupleIsValid(tuple))
		return psprintf("handler %s(syncsub_event%s) does not exist", name,
						handler->takes_array ? "[]" : "");
	function = (Form_pg_proc) GETSTRUCT(tuple);
	handler->oid = function->oid;
	handler->owner = function->proowner;
	may_call = syncsub_may_call(function, handler->owner);
	ReleaseSysCache(tuple);

	if (!may_call || !syncsub_may_read(handler->owner))
		return psprintf("role \"%s\", which owns handler %s, may not %s",
						GetUserNameFromId(handler->owner, false), name,
						may_call ? "read events" : "call it");
	handler->checked_at = changes;
	return NULL;
}

void
syncsub_handler_enter(SyncsubHandler *handler, SyncsubSavedRole *saved)
{
	/*
	 * A parameter can be pinned only once in a nesting level, so start a new
	 * one.
	 */
	if (OidIsValid(saved->user) &&
		!syncsub_settings_in_force(&handler->settings))
		syncsub_role_restore(saved);
	syncsub_role_switch(saved, handler->owner, handler->search_path);
	if (!syncsub_settings_in_force(&handler->settings))
		syncsub_settings_pin(&handler->settings);
}

/* The only parameter is an event, or an array of them. */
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
	return make_parameter(syncsub_extension()->event_array_type);
}

/*
 * The statement names the handler as if it were a column, and this turns that
 * name into a call by OID.  A call by name would fail if an overload had
 * default arguments.  The argument is the column "e" if there is one, and
 * otherwise the parameter.
 */
static Node *
parse_call(ParseState *pstate, ColumnRef *name)
{
	const SyncsubHandler *handler = pstate->p_ref_hook_state;
	Node *argument = colNameToVar(pstate, "e", true, -1);

	if (argument == NULL)
		argument = make_parameter(argument_type(handler));
	return (Node *) makeFuncExpr(handler->oid, get_func_rettype(handler->oid),
								 list_make1(argument), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static void
set_up_parser(ParseState *pstate, void *handler)
{
	pstate->p_pre_columnref_hook = parse_call;
	pstate->p_paramref_hook = parse_parameter;
	pstate->p_ref_hook_state = handler;
}

static void
execute(SyncsubHandler *handler, SPIPlanPtr *kept, const char *from, Oid type,
		Datum value, DestReceiver *dest)
{
	SPIExecuteOptions options = {.dest = dest};

	Assert(GetUserId() == handler->owner);
	Assert(!syncsub_dcb_holds_any_lock());
	SPI_connect();
	if (*kept == NULL)
	{
		char *sql = psprintf(
			"SELECT %s%s",
			quote_qualified_identifier(handler->schema, handler->name), from);
		SPIPlanPtr plan = SPI_prepare_params(sql, set_up_parser, handler,
											 CURSOR_OPT_GENERIC_PLAN);

		if (plan == NULL || SPI_keepplan(plan) != 0)
			elog(ERROR, "could not prepare \"%s\"", sql);
		*kept = plan;
	}

	options.params = makeParamList(1);
	options.params->params[0] = (ParamExternData){
		.value = value, .pflags = PARAM_FLAG_CONST, .ptype = type};
	if (SPI_execute_plan_extended(*kept, &options) < 0)
		elog(ERROR, "could not call handler \"%s\"", handler->name);
	SPI_finish();
}

void
syncsub_handler_call(SyncsubHandler *handler, Datum argument)
{
	execute(handler, &handler->plan, "", argument_type(handler), argument,
			None_Receiver);
}

static bool
count_row(TupleTableSlot *slot, DestReceiver *self)
{
	syncsub_timeout_stop();
	(*((Counter *) self)->count)++;
	syncsub_timeout_start();
	return true;
}

void
syncsub_handler_call_each(SyncsubHandler *handler, Datum array, int *returned)
{
	Counter counter = {*None_Receiver};

	counter.receiver.receiveSlot = count_row;
	counter.count = returned;
	/*
	 * The subquery keeps the rows even if the call is inlined and ignores its
	 * argument.
	 */
	execute(handler, &handler->each_plan,
			" FROM (SELECT pg_catalog.unnest($1) OFFSET 0) AS events (e)",
			syncsub_extension()->event_array_type, array, &counter.receiver);
}

void
syncsub_handler_forget(SyncsubHandler *handler)
{
	if (handler->plan != NULL)
		SPI_freeplan(handler->plan);
	if (handler->each_plan != NULL)
		SPI_freeplan(handler->each_plan);
	handler->plan = handler->each_plan = NULL;
}
