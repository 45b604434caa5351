/*-------------------------------------------------------------------------
 *
 * handler.c
 *	  Finding a subscription's handler, checking its rights, and calling it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_node.h"
#include "parser/parse_relation.h"
#include "tcop/dest.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "pg/extension.h"
#include "pg/timeout.h"
#include "store/dcb_lock.h"
#include "subscription/handler.h"

/* A destination that only counts rows. */
typedef struct Counter
{
	DestReceiver receiver;
	int *count;
} Counter;

static Oid
argument_type(const SyncsubHandler *handler)
{
	return handler->takes_array ? syncsub_extension()->event_array_type :
								  syncsub_extension()->event_type;
}

SyncsubHandler
syncsub_handler_define(Oid function)
{
	Form_pg_proc proc = syncsub_find_function(function, "handler");
	SyncsubHandler handler = {
		.takes_array = proc->pronargs > 0 &&
					   proc->proargtypes.values[0] ==
						   syncsub_extension()->event_array_type};

	if (!syncsub_is_plain_function(proc, 1) ||
		proc->proargtypes.values[0] != argument_type(&handler))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s cannot be a handler", format_procedure(function)),
			errdetail(
				"A handler is a function that takes one syncsub_event or one syncsub_event[], and does not return a set."));
	handler.function = syncsub_function_authorize(proc, "handler");
	return handler;
}

const char *
syncsub_handler_problem(SyncsubHandler *handler)
{
	return syncsub_function_problem(&handler->function, "handler",
									argument_type(handler));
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
	syncsub_role_switch(saved, handler->function.owner,
						handler->function.search_path);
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
	return (Node *) makeFuncExpr(
		handler->function.oid, get_func_rettype(handler->function.oid),
		list_make1(argument), InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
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

	Assert(GetUserId() == handler->function.owner);
	Assert(!syncsub_dcb_holds_any_lock());
	SPI_connect();
	if (*kept == NULL)
	{
		char *sql = psprintf("SELECT %s%s",
							 syncsub_function_name(&handler->function), from);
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
		elog(ERROR, "could not call handler \"%s\"", handler->function.name);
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
