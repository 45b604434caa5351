/*-------------------------------------------------------------------------
 *
 * subscriptions.c
 *	  The functions that switch subscriptions and models, and report on them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/arguments.h"
#include "subscription/misses.h"
#include "pg/spi.h"
#include "subscription/catalog.h"
#include "subscription/worker_start.h"

/* The first argument of a function that changes something. */
static char *
target(FunctionCallInfo fcinfo, const char *name)
{
	PreventCommandIfReadOnly(
		psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid)));
	return text_to_cstring(syncsub_arg_name(fcinfo, 0, name));
}

static void
summon_if_needed(void)
{
	if (syncsub_cache()->background != NIL)
		syncsub_worker_request();
}

static bool
switch_subscription(const char *id, SyncsubState to)
{
	int64 number;
	SyncsubState from = syncsub_lock_subscription(id, &number);

	if (from == SYNCSUB_REBUILDING)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" is being rebuilt", id),
			errhint(
				"If the rebuild was interrupted, syncsub_catch_up() continues it."));
	if (from == to)
		return false;
	syncsub_set_state(number, to);
	if (to == SYNCSUB_RUNNING)
		summon_if_needed();
	return true;
}

static bool
set_model_state(const char *model, const char *state)
{
	return syncsub_sql("UPDATE @.syncsub_model_states SET state = $2"
					   " WHERE model = $1 AND state NOT IN ($2, 'shutdown')",
					   "ss", model, state)
			   .count > 0;
}

PG_FUNCTION_INFO_V1(syncsub_pause);
Datum
syncsub_pause(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(switch_subscription(target(fcinfo, "id"), SYNCSUB_PAUSED));
}

PG_FUNCTION_INFO_V1(syncsub_resume);
Datum
syncsub_resume(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(switch_subscription(target(fcinfo, "id"), SYNCSUB_RUNNING));
}

PG_FUNCTION_INFO_V1(syncsub_cancel);
Datum
syncsub_cancel(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(syncsub_remove_subscriptions(target(fcinfo, "id"), NULL));
}

PG_FUNCTION_INFO_V1(syncsub_stop);
Datum
syncsub_stop(PG_FUNCTION_ARGS)
{
	char *model = target(fcinfo, "model");
	bool changed;

	syncsub_lock_model(model, false);
	changed = set_model_state(model, "stopped");
	PG_RETURN_BOOL(
		syncsub_switch_model(model, SYNCSUB_RUNNING, SYNCSUB_STOPPED) ||
		changed);
}

PG_FUNCTION_INFO_V1(syncsub_start);
Datum
syncsub_start(PG_FUNCTION_ARGS)
{
	char *model = target(fcinfo, "model");
	bool changed;

	syncsub_require_live_model(model, syncsub_lock_model(model, false));
	changed = set_model_state(model, "running");
	changed |= syncsub_switch_model(model, SYNCSUB_STOPPED, SYNCSUB_RUNNING);
	summon_if_needed();
	PG_RETURN_BOOL(changed);
}

PG_FUNCTION_INFO_V1(syncsub_shutdown);
Datum
syncsub_shutdown(PG_FUNCTION_ARGS)
{
	char *model = target(fcinfo, "model");

	syncsub_lock_model(model, false);
	syncsub_remove_subscriptions(NULL, model);
	PG_RETURN_BOOL(set_model_state(model, "shutdown"));
}

PG_FUNCTION_INFO_V1(syncsub_create_model);
Datum
syncsub_create_model(PG_FUNCTION_ARGS)
{
	char *model = target(fcinfo, "model");

	/* The default model exists even before it has a row. */
	if (strcmp(model, "default") == 0)
		syncsub_lock_model(model, false);
	if (syncsub_sql(
			"INSERT INTO @.syncsub_model_states AS old VALUES ($1, 'running')"
			" ON CONFLICT (model) DO UPDATE SET state = 'running'"
			" WHERE old.state = 'shutdown'",
			"s", model)
			.count == 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("model \"%s\" already exists", model));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(syncsub_forget_missed);
Datum
syncsub_forget_missed(PG_FUNCTION_ARGS)
{
	char *id = target(fcinfo, "id");
	ArrayType *positions = PG_ARGISNULL(1) ? NULL : PG_GETARG_ARRAYTYPE_P(1);

	if (positions && array_contains_nulls(positions))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("positions must not contain nulls"));
	PG_RETURN_INT64(
		syncsub_misses_forget(syncsub_subscription_number(id), positions));
}
