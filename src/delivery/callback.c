/*-------------------------------------------------------------------------
 *
 * callback.c
 *	  Functions that a caller passes to one call, and that run as the caller.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_func.h"
#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/regproc.h"
#include "utils/snapmgr.h"

#include "delivery/callback.h"
#include "event/json_input.h"
#include "pg/compat.h"
#include "pg/extension.h"
#include "pg/function.h"
#include "store/dcb_lock.h"
#include "subscription/reset.h"

static bool is_resetting = false;

/* An OID can be given as a number, so the schema has not been checked yet. */
static void
require_execute(Form_pg_proc function)
{
	if (!syncsub_may_call(function, GetUserId()))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION,
					   NameStr(function->proname));
}

Oid
syncsub_check_side_effect(Oid oid)
{
	Form_pg_proc function = syncsub_find_function(oid, "side effect");

	if (!syncsub_is_plain_function(function, 1) ||
		function->proargtypes.values[0] !=
			syncsub_extension()->event_array_type)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s cannot be a side effect",
				   format_procedure(function->oid)),
			errdetail(
				"A side effect is a function that takes one syncsub_event[], and does not return a set."));
	require_execute(function);
	return function->oid;
}

static FmgrInfo *
prepare_call(Oid function)
{
	FmgrInfo *info = palloc(sizeof(FmgrInfo));

	Assert(!syncsub_dcb_holds_any_lock());
	syncsub_find_function(function, "function");
	InvokeFunctionExecuteHook(function);
	fmgr_info(function, info);
	return info;
}

/* The new snapshot lets even a STABLE function see what the call has done. */
static Datum
call(FmgrInfo *function, const Datum *args, int nargs, bool *isnull)
{
	LOCAL_FCINFO(fcinfo, 2);
	PgStat_FunctionCallUsage usage;
	Datum result;

	Assert(nargs <= 2);
	InitFunctionCallInfoData(*fcinfo, function, nargs, DEFAULT_COLLATION_OID,
							 NULL, NULL);
	for (int i = 0; i < nargs; i++)
		fcinfo->args[i] = (NullableDatum){.value = args[i]};

	PushActiveSnapshot(GetTransactionSnapshot());
	pgstat_init_function_usage(fcinfo, &usage);
	result = FunctionCallInvoke(fcinfo);
	pgstat_end_function_usage(&usage, true);
	PopActiveSnapshot();
	CommandCounterIncrement();
	*isnull = fcinfo->isnull;
	return result;
}

void
syncsub_call_side_effect(Oid function, const SyncsubBatch *batch)
{
	Datum *rows = palloc(sizeof(Datum) * batch->count);
	Datum events;
	bool isnull;

	for (int i = 0; i < batch->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		rows[i] = PointerGetDatum(syncsub_row_from_event(&batch->events[i]));
	}
	events = syncsub_row_array(rows, batch->count);
	call(prepare_call(function), &events, 1, &isnull);
}

SyncsubDecider
syncsub_check_decider(Oid oid)
{
	Form_pg_proc function = syncsub_find_function(oid, "decider");
	const Oid *types = function->proargtypes.values;

	if (!syncsub_is_plain_function(function, 2) ||
		(types[0] != syncsub_extension()->event_array_type &&
		 types[0] != TEXTOID) ||
		types[1] != JSONBOID || function->prorettype != JSONBOID)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s cannot be a decider", format_procedure(function->oid)),
			errdetail(
				"A decider is a function that takes a syncsub_event[] or a text, and a jsonb, and returns one jsonb."));
	require_execute(function);
	return (SyncsubDecider){function->oid, types[0] != TEXTOID};
}

Jsonb *
syncsub_call_decider(Oid function, Datum basis, Jsonb *command)
{
	Datum args[] = {basis, JsonbPGetDatum(command)};
	bool isnull;
	Datum result = call(prepare_call(function), args, lengthof(args), &isnull);
	Jsonb *events = isnull ? NULL : DatumGetJsonbP(result);

	return events && syncsub_json_root(events).type != jbvNull ? events : NULL;
}

Form_pg_proc
syncsub_check_reset(Oid oid)
{
	Form_pg_proc function = syncsub_find_function(oid, "reset function");

	if (!syncsub_is_plain_function(function, 0) &&
		!syncsub_resets_stream(function))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s cannot be a reset function", format_procedure(oid)),
			errdetail(
				"A reset function takes no arguments or one text, and does not return a set."));
	require_execute(function);
	return function;
}

/*
 * Whoever continues a rebuild must not lend their rights to the role that began
 * it.
 */
static void
become_starter(const char *name, SyncsubSavedRole *saved)
{
	Oid role = name ? get_role_oid(name, true) : GetUserId();

	if (role == GetUserId())
		return;
	if (!OidIsValid(role) || !has_privs_of_role(GetUserId(), role))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg(
				"the reset function of this rebuild has to run as role \"%s\", which began it",
				name),
			errhint("Start over with syncsub_rebuild()."));
	syncsub_role_switch(saved, role, pstrdup(namespace_search_path));
}

Oid
syncsub_enter_named_reset(const SyncsubCheckpoint *checkpoint,
						  SyncsubSavedRole *saved)
{
	List *name = list_make2(makeString(checkpoint->reset_schema),
							makeString(checkpoint->reset_name));
	Oid function = LookupFuncName(name, checkpoint->last_stream ? 1 : 0,
								  &(Oid){TEXTOID}, true);

	if (!OidIsValid(function))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("reset function \"%s\" no longer exists",
					   checkpoint->reset_name),
				errhint("Start over with syncsub_rebuild()."));
	become_starter(checkpoint->reset_role, saved);
	return syncsub_check_reset(function)->oid;
}

void
syncsub_call_reset(Oid function)
{
	bool isnull;

	call(prepare_call(function), NULL, 0, &isnull);
}

static void
add_stream_context(void *stream)
{
	errcontext("resetting stream \"%s\"", text_to_cstring(stream));
}

static void
reset_each(FmgrInfo *function, List *streams)
{
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = add_stream_context};
	ListCell *cell;

	foreach(cell, streams)
	{
		bool isnull;

		context.arg = lfirst(cell);
		error_context_stack = &context;
		call(function, &(Datum){PointerGetDatum(lfirst(cell))}, 1, &isnull);
	}
	error_context_stack = context.previous;
}

void
syncsub_call_reset_each(Oid function, List *streams)
{
	is_resetting = true;
	PG_TRY();
	{
		reset_each(prepare_call(function), streams);
	}
	PG_FINALLY();
	{
		is_resetting = false;
	}
	PG_END_TRY();
}

void
syncsub_refuse_in_reset(void)
{
	if (unlikely(is_resetting))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"a function that resets a stream cannot change events or timers"));
}
