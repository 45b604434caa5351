/*-------------------------------------------------------------------------
 *
 * model.c
 *	  The table of models, which are named groups of subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pg/spi.h"
#include "subscription/model.h"

#define FIND_ROW "SELECT state FROM @.syncsub_model_states WHERE model = $1"

char *
syncsub_model_lock(const char *model, bool shared)
{
	SyncsubResult found;

	/* The install script cannot add this row, as a dump would then collide with it. */
	if (strcmp(model, "default") == 0)
		syncsub_sql("INSERT INTO @.syncsub_model_states"
					" VALUES ('default', 'running') ON CONFLICT DO NOTHING");

	found = syncsub_sql(shared ? FIND_ROW " FOR SHARE" : FIND_ROW " FOR UPDATE",
						param_string(model));
	if (found.count == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("model \"%s\" does not exist", model),
				errhint("Create it with syncsub_create_model()."));
	return result_string(found, 0);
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
syncsub_model_require_open(const char *model, const char *state)
{
	if (strcmp(state, "shutdown") == 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("model \"%s\" has been shut down", model),
			errhint(
				"syncsub_create_model() makes a new, empty one of that name."));
}

bool
syncsub_model_set_state(const char *model, const char *state)
{
	SyncsubResult updated = syncsub_sql(
		"UPDATE @.syncsub_model_states SET state = $2"
		" WHERE model = $1 AND state NOT IN ($2, 'shutdown')",
		param_string(model), param_string(state));

	return updated.count > 0;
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
