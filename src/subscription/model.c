/*-------------------------------------------------------------------------
 *
 * model.c
 *	  The table of models, which are named groups of subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pg/datum.h"
#include "pg/spi.h"
#include "subscription/model.h"

#define FIND_ROW                                                               \
	"SELECT state, xmin FROM @.syncsub_model_states WHERE model = $1"

static const char *const state_names[] = {"running", "stopped", "shutdown"};

SyncsubModel
syncsub_model_lock(const char *model, bool shared)
{
	SyncsubModelState state = SYNCSUB_MODEL_RUNNING;
	SyncsubResult found;

	/*
	 * The install script cannot add this row, as a dump would then collide with
	 * it.
	 */
	if (strcmp(model, "default") == 0)
		syncsub_sql("INSERT INTO @.syncsub_model_states"
					" VALUES ('default', 'running') ON CONFLICT DO NOTHING");

	found = syncsub_sql(shared ? FIND_ROW " FOR SHARE" : FIND_ROW " FOR UPDATE",
						param_string(model));
	if (found.count == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("model \"%s\" does not exist", model),
				errhint("Create it with syncsub_create_model()."));
	while (state < SYNCSUB_MODEL_SHUTDOWN &&
		   !syncsub_text_is(found.values[0], state_names[state]))
		state++;
	return (SyncsubModel){model, state, DatumGetTransactionId(found.values[1])};
}

bool
syncsub_model_try_lock(const char *model)
{
	SyncsubResult locked = syncsub_sql(FIND_ROW " FOR SHARE SKIP LOCKED",
									   param_string(model));

	return locked.count > 0 ||
		   syncsub_sql(FIND_ROW, param_string(model)).count == 0;
}

void
syncsub_model_require_open(SyncsubModel model)
{
	if (model.state == SYNCSUB_MODEL_SHUTDOWN)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("model \"%s\" has been shut down", model.name),
			errhint(
				"syncsub_create_model() makes a new, empty one of that name."));
}

bool
syncsub_model_set_state(SyncsubModel model, SyncsubModelState state)
{
	if (model.state == SYNCSUB_MODEL_SHUTDOWN)
		return false;

	/*
	 * The row is written in any case, so that a running catch-up notices the
	 * call.
	 */
	syncsub_sql("UPDATE @.syncsub_model_states SET state = $2 WHERE model = $1",
				param_string(model.name), param_string(state_names[state]));
	return model.state != state;
}

void
syncsub_model_create(const char *model)
{
	SyncsubResult created;

	/* The default model exists even before it has a row. */
	if (strcmp(model, "default") == 0)
		syncsub_model_lock(model, false);
	created = syncsub_sql(
		"INSERT INTO @.syncsub_model_states AS old VALUES ($1, 'running')"
		" ON CONFLICT (model) DO UPDATE SET state = 'running'"
		" WHERE old.state = 'shutdown'",
		param_string(model));
	if (created.count == 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("model \"%s\" already exists", model));
}
