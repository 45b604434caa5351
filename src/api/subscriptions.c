/*-------------------------------------------------------------------------
 *
 * subscriptions.c
 *	  The SQL functions that declare subscriptions and change their state.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pull/finish.h"
#include "utils/lsyscache.h"

#include "api/arguments.h"
#include "delivery/callback.h"
#include "replay/procedure.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/lifecycle.h"
#include "subscription/model.h"
#include "subscription/subscribe.h"

/* Checks that the function may write, and returns its first argument. */
static char *
target(FunctionCallInfo fcinfo, const char *name)
{
	PreventCommandIfReadOnly(
		psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid)));
	return syncsub_arg_string(fcinfo, 0, name);
}

static void
unpack_mode_and_handler(FunctionCallInfo fcinfo, SyncsubSubscription *s)
{
	const char *mode = syncsub_arg_string(fcinfo, 4, "mode");

	s->pull = pg_strcasecmp(mode, "pull") == 0;
	s->async = s->pull || pg_strcasecmp(mode, "async") == 0;
	if (!s->async && pg_strcasecmp(mode, "sync") != 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("mode must be \"sync\", \"async\" or \"pull\", not \"%s\"",
				   mode));
	if (s->pull && !PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a pull subscription has no handler"),
				errhint("Pass NULL."));
	if (s->pull)
		s->handler.function.search_path = "";
	else
		s->handler = syncsub_handler_define(
			DatumGetObjectId(syncsub_arg(fcinfo, 1, "handler")));
}

static bool
is_pull(const char *id)
{
	const SyncsubSubscription *subscription = syncsub_cache_find_id(id);

	return subscription && subscription->pull;
}

PG_FUNCTION_INFO_V1(syncsub_subscribe);
Datum
syncsub_subscribe(PG_FUNCTION_ARGS)
{
	SyncsubSubscription s = {.id = target(fcinfo, "id")};

	unpack_mode_and_handler(fcinfo, &s);
	s.type_array = syncsub_arg_names(fcinfo, 2, "types");
	if (!PG_ARGISNULL(3))
	{
		s.filter_text = text_to_cstring(PG_GETARG_TEXT_PP(3));
		s.predicate = syncsub_filter_to_predicate(s.filter_text);
	}
	s.skips = syncsub_arg_choice(fcinfo, 5, "on_error", "rollback", "skip");
	s.required = DatumGetBool(syncsub_arg(fcinfo, 6, "required"));
	s.exclusive = DatumGetBool(syncsub_arg(fcinfo, 7, "exclusive"));
	s.rebuilt_by_worker = DatumGetBool(syncsub_arg(fcinfo, 8, "replay"));
	s.model = syncsub_arg_string(fcinfo, 9, "model");
	syncsub_subscription_declare(
		&s, DatumGetBool(syncsub_arg(fcinfo, 10, "replace")));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(syncsub_configure);
Datum
syncsub_configure(PG_FUNCTION_ARGS)
{
	char *id = target(fcinfo, "id");

	PG_RETURN_JSONB_P(syncsub_subscription_configure(
		id, DatumGetJsonbP(syncsub_arg(fcinfo, 1, "options"))));
}

PG_FUNCTION_INFO_V1(syncsub_pause);
Datum
syncsub_pause(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		syncsub_lifecycle_switch(target(fcinfo, "id"), SYNCSUB_PAUSED));
}

PG_FUNCTION_INFO_V1(syncsub_resume);
Datum
syncsub_resume(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		syncsub_lifecycle_switch(target(fcinfo, "id"), SYNCSUB_RUNNING));
}

PG_FUNCTION_INFO_V1(syncsub_cancel);
Datum
syncsub_cancel(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(syncsub_lifecycle_cancel(target(fcinfo, "id")));
}

PG_FUNCTION_INFO_V1(syncsub_stop);
Datum
syncsub_stop(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(syncsub_lifecycle_stop(target(fcinfo, "model")));
}

PG_FUNCTION_INFO_V1(syncsub_start);
Datum
syncsub_start(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(syncsub_lifecycle_start(target(fcinfo, "model")));
}

PG_FUNCTION_INFO_V1(syncsub_shutdown);
Datum
syncsub_shutdown(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(syncsub_lifecycle_shutdown(target(fcinfo, "model")));
}

PG_FUNCTION_INFO_V1(syncsub_create_model);
Datum
syncsub_create_model(PG_FUNCTION_ARGS)
{
	syncsub_model_create(target(fcinfo, "model"));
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
	PG_RETURN_INT64(syncsub_lifecycle_forget(id, positions));
}

PG_FUNCTION_INFO_V1(syncsub_catch_up);
Datum
syncsub_catch_up(PG_FUNCTION_ARGS)
{
	char *id = target(fcinfo, "id");
	bool out_of_order = DatumGetBool(syncsub_arg(fcinfo, 1, "out_of_order"));

	if (is_pull(id))
		syncsub_pull_catch_up(id, out_of_order);
	else
		syncsub_procedure_catch_up(id, out_of_order,
								   syncsub_call_may_commit(fcinfo));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(syncsub_rebuild);
Datum
syncsub_rebuild(PG_FUNCTION_ARGS)
{
	char *id = target(fcinfo, "id");
	const SyncsubSubscription *subscription = syncsub_cache_find_id(id);

	if (subscription && subscription->pull)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pull subscription \"%s\" cannot be rebuilt", id),
				errhint("Cancel it, and subscribe again with replay => true."));
	if (subscription && subscription->options.reset == NULL && PG_ARGISNULL(1))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("subscription \"%s\" has no reset function", id),
			errhint(
				"Pass one, or set the option \"reset\" with syncsub_configure()."));
	syncsub_procedure_rebuild(
		id, PG_ARGISNULL(1) ? NULL : syncsub_check_reset(PG_GETARG_OID(1)),
		syncsub_call_may_commit(fcinfo));
	PG_RETURN_VOID();
}
