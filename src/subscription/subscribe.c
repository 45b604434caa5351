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

#include "api/arguments.h"
#include "store/position.h"
#include "subscription/checkpoint.h"
#include "pg/spi.h"
#include "subscription/catalog.h"
#include "subscription/worker_start.h"
#include "pg/xact.h"
#include "store/writers_lock.h"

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
	const char *mode;
	bool replay;
	SyncsubState state; /* to begin in */
} Definition;

#define DEFINITION_COLUMNS                                                     \
	"handler_schema, handler_name, takes_array, search_path, types, filter,"   \
	" predicate, on_error, required, exclusive, model"
#define DEFINITION_VALUES "$3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13"

/* The parameters are id, state, DEFINITION_VALUES, mode and replay. */
static SyncsubResult
run(const char *sql, const Definition *def)
{
	return syncsub_sql(sql, "ssssbsTsssbbssb", def->id,
					   syncsub_state_names[def->state], def->handler.schema,
					   def->handler.name, def->handler.takes_array,
					   def->handler.search_path, def->types, def->filter,
					   def->predicate, def->on_error, def->required,
					   def->exclusive, def->model, def->mode, def->replay);
}

typedef enum Existing
{
	ABSENT,
	DIFFERENT,
	IDENTICAL
} Existing;

/* Raises if a subscription with this id may not be replaced. */
static Existing
compare_existing(const Definition *def, bool replace)
{
	SyncsubResult existing = run("SELECT mode = $14, (" DEFINITION_COLUMNS
								 ") IS NOT DISTINCT FROM (" DEFINITION_VALUES
								 ")"
								 " FROM @.syncsub_subscriptions WHERE id = $1",
								 def);

	if (existing.count == 0)
		return ABSENT;
	if (!replace)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("subscription \"%s\" already exists", def->id),
				errhint("Pass replace => true to change its definition."));
	if (!DatumGetBool(existing.values[0]))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the mode of subscription \"%s\" cannot be replaced",
					   def->id),
				errhint("Cancel it, and subscribe again."));
	return DatumGetBool(existing.values[1]) ? IDENTICAL : DIFFERENT;
}

/*
 * Locks the rows of the model and the subscription, unless that means waiting.
 */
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
	syncsub_writers_lock_exclusive();
	if (try_to_lock_rows(def))
		return;
	syncsub_writers_unlock_exclusive();
	syncsub_lock_model(def->model, true);
	syncsub_sql(
		"SELECT FROM @.syncsub_subscriptions WHERE id = $1 FOR NO KEY UPDATE",
		"s", def->id);
	syncsub_writers_lock_exclusive();
}

/* With the writers held, the last position is the moment of subscribing. */
static void
create(Definition *def, bool model_is_stopped)
{
	SyncsubResult created;

	def->state = model_is_stopped ? SYNCSUB_STOPPED : SYNCSUB_RUNNING;
	if (def->replay)
		def->state = SYNCSUB_REBUILDING;
	created = run("INSERT INTO @.syncsub_subscriptions"
				  " (id, state, mode, replay, " DEFINITION_COLUMNS ")"
				  " VALUES ($1, $2, $14, $15, " DEFINITION_VALUES
				  ") RETURNING number",
				  def);
	if (def->replay || strcmp(def->mode, "async") == 0)
	{
		syncsub_checkpoint_create(DatumGetInt64(created.values[0]),
								  def->replay ? 0 : syncsub_position_last());
		syncsub_worker_request();
	}
}

static void
subscribe(Definition *def, bool replace)
{
	const char *model_state;
	Existing existing;

	if (compare_existing(def, replace) == IDENTICAL)
		return;

	/* A fixed snapshot would hide the writers' events from a backfill. */
	syncsub_require_read_committed("subscribing");

	/* Subscribers hold each other too, so look again. */
	lock_out_writers_and_switches(def);
	existing = compare_existing(def, replace);
	if (existing == IDENTICAL)
		return;

	model_state = syncsub_lock_model(def->model, true);
	syncsub_require_live_model(def->model, model_state);
	syncsub_sweep_cancelled();
	if (existing == ABSENT)
		create(def, strcmp(model_state, "stopped") == 0);
	else
		run("UPDATE @.syncsub_subscriptions SET (" DEFINITION_COLUMNS
			") = (" DEFINITION_VALUES ") WHERE id = $1",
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
	def.mode = syncsub_arg_choice(fcinfo, 4, "mode", "sync", "async");
	def.on_error = syncsub_arg_choice(fcinfo, 5, "on_error", "rollback",
									  "skip");
	def.required = DatumGetBool(syncsub_arg(fcinfo, 6, "required"));
	def.exclusive = DatumGetBool(syncsub_arg(fcinfo, 7, "exclusive"));
	def.replay = DatumGetBool(syncsub_arg(fcinfo, 8, "replay"));
	def.model = text_to_cstring(syncsub_arg_name(fcinfo, 9, "model"));
	if (def.required && strcmp(def.on_error, "skip") == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a required subscription cannot skip errors"));
	if (def.required && strcmp(def.mode, "async") == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a required subscription cannot be asynchronous"));

	subscribe(&def, DatumGetBool(syncsub_arg(fcinfo, 10, "replace")));
	PG_RETURN_VOID();
}
