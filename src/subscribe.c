/*-------------------------------------------------------------------------
 *
 * subscribe.c
 *	  Declaring subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "argument.h"
#include "lock.h"
#include "sql.h"
#include "state.h"

typedef struct Definition
{
	char *id;
	SyncsubHandler handler;
	ArrayType *types;
	char *filter;
	char *predicate;
	const char *on_error;
	bool required;
	bool exclusive;
	char *model;
	SyncsubState state; /* to begin in */
} Definition;

#define DEFINITION_COLUMNS                                                     \
	"handler_schema, handler_name, takes_array, search_path, types, filter,"   \
	" predicate, on_error, required, exclusive, model"
#define DEFINITION_VALUES "$3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13"

/* Runs a statement whose parameters are id, state and DEFINITION_VALUES. */
static SyncsubResult
run(const char *sql, const Definition *def)
{
	return syncsub_sql(
		sql, "ssssbsTsssbbs", def->id, syncsub_state_names[def->state],
		def->handler.schema, def->handler.name, def->handler.takes_array,
		def->handler.search_path, def->types, def->filter, def->predicate,
		def->on_error, def->required, def->exclusive, def->model);
}

/* Is the subscription already as wanted?  Raises if it may not be changed. */
static bool
is_in_place(const Definition *def, bool replace)
{
	SyncsubResult existing = run("SELECT (" DEFINITION_COLUMNS
								 ") IS NOT DISTINCT FROM (" DEFINITION_VALUES
								 ")"
								 " FROM @.syncsub_subscriptions WHERE id = $1",
								 def);

	if (existing.count > 0 && !replace)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("subscription \"%s\" already exists", def->id),
				errhint("Pass replace => true to change its definition."));
	return existing.count > 0 && DatumGetBool(existing.values[0]);
}

/* Locks the rows of the model and the subscription, unless that means waiting. */
static bool
try_to_lock_rows(const Definition *def)
{
	return syncsub_sql(
			   "(SELECT FROM @.syncsub_model_states WHERE model = $2"
			   " EXCEPT SELECT FROM (SELECT FROM @.syncsub_model_states"
			   "   WHERE model = $2 FOR SHARE SKIP LOCKED) AS locked)"
			   "UNION ALL"
			   "(SELECT FROM @.syncsub_subscriptions WHERE id = $1"
			   " EXCEPT SELECT FROM (SELECT FROM @.syncsub_subscriptions"
			   "   WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED) AS locked)",
			   "ss", def->id, def->model)
			   .count == 0;
}

/*
 * Switches and writers must not wait for each other, not even through us.  So
 * we neither keep a row while waiting for the writers, nor keep the writers
 * while waiting for a row, unless a switch is open already.
 */
static void
lock_out_writers_and_switches(const Definition *def)
{
	syncsub_hold_writers();
	if (try_to_lock_rows(def))
		return;
	syncsub_release_writers();
	syncsub_lock_model(def->model, true);
	syncsub_sql(
		"SELECT FROM @.syncsub_subscriptions WHERE id = $1 FOR NO KEY UPDATE",
		"s", def->id);
	syncsub_hold_writers();
}

static void
subscribe(Definition *def, bool replace)
{
	const char *model_state;

	if (is_in_place(def, replace))
		return;

	/* A fixed snapshot would hide the writers' events from a backfill. */
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscribing needs isolation level READ COMMITTED"));

	/* Subscribers hold each other too, so look again. */
	lock_out_writers_and_switches(def);
	if (is_in_place(def, replace))
		return;

	model_state = syncsub_lock_model(def->model, true);
	syncsub_require_live_model(def->model, model_state);
	if (strcmp(model_state, "stopped") == 0)
		def->state = SYNCSUB_STOPPED;
	syncsub_sweep_cancelled();
	run("INSERT INTO @.syncsub_subscriptions (id, state, " DEFINITION_COLUMNS
		")"
		" VALUES ($1, $2, " DEFINITION_VALUES ")"
		" ON CONFLICT (id) DO UPDATE SET (" DEFINITION_COLUMNS
		") = (" DEFINITION_VALUES ")",
		def);
}

PG_FUNCTION_INFO_V1(syncsub_subscribe);
Datum
syncsub_subscribe(PG_FUNCTION_ARGS)
{
	Definition def = {.state = SYNCSUB_RUNNING};

	PreventCommandIfReadOnly("syncsub_subscribe()");
	def.id = text_to_cstring(syncsub_arg_name(fcinfo, 0, "id"));
	def.handler = syncsub_handler_define(
		DatumGetObjectId(syncsub_arg(fcinfo, 1, "handler")));
	def.types = syncsub_arg_names(fcinfo, 2, "types");
	if (!PG_ARGISNULL(3))
	{
		def.filter = text_to_cstring(PG_GETARG_TEXT_PP(3));
		def.predicate = syncsub_filter_to_predicate(def.filter);
	}
	def.on_error = syncsub_arg_choice(fcinfo, 4, "on_error", "rollback",
									  "skip");
	def.required = DatumGetBool(syncsub_arg(fcinfo, 5, "required"));
	def.exclusive = DatumGetBool(syncsub_arg(fcinfo, 6, "exclusive"));
	def.model = text_to_cstring(syncsub_arg_name(fcinfo, 7, "model"));
	if (def.required && strcmp(def.on_error, "skip") == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a required subscription cannot skip errors"));

	subscribe(&def, DatumGetBool(syncsub_arg(fcinfo, 8, "replace")));
	PG_RETURN_VOID();
}
