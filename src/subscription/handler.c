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
#include "tcop/dest.h"
#include "utils/builtins.h"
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

static void
begin_call(const SyncsubHandler *handler)
{
	Assert(GetUserId() == handler->function.owner);
	Assert(!syncsub_dcb_holds_any_lock());
	SPI_connect();
}

static void
execute(SyncsubHandler *handler, SPIPlanPtr *kept, const char *from,
		ParamListInfo argument, DestReceiver *dest)
{
	if (*kept == NULL)
		*kept = syncsub_function_prepare(&handler->function, from);
	if (SPI_execute_plan_extended(
			*kept, &(SPIExecuteOptions){.params = argument, .dest = dest}) < 0)
		elog(ERROR, "could not call handler \"%s\"", handler->function.name);
}

void
syncsub_handler_call(SyncsubHandler *handler, Datum value)
{
	ParamListInfo argument;

	begin_call(handler);
	argument = syncsub_function_argument(argument_type(handler), value);
	if (unlikely(handler->body_read_at != handler->function.checked_at))
	{
		syncsub_sql_body_refresh(&handler->body, handler->function.oid);
		handler->body_read_at = handler->function.checked_at;
	}
	if (handler->body)
		syncsub_sql_body_run(handler->body, argument);
	else
		execute(handler, &handler->plan, "", argument, None_Receiver);
	SPI_finish();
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
	begin_call(handler);
	/*
	 * The subquery keeps the rows even if the call is inlined and ignores its
	 * argument.
	 */
	execute(
		handler, &handler->each_plan,
		" FROM (SELECT pg_catalog.unnest($1) OFFSET 0) AS events (e)",
		syncsub_function_argument(syncsub_extension()->event_array_type, array),
		&counter.receiver);
	SPI_finish();
}

void
syncsub_handler_forget(SyncsubHandler *handler)
{
	if (handler->plan != NULL)
		SPI_freeplan(handler->plan);
	if (handler->each_plan != NULL)
		SPI_freeplan(handler->each_plan);
	handler->plan = handler->each_plan = NULL;
	syncsub_sql_body_free(&handler->body);
}
