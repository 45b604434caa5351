/*-------------------------------------------------------------------------
 *
 * catalog.c
 *	  The states of subscriptions and models, as the catalog tables hold them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "store/table_scan.h"
#include "pg/spi.h"
#include "subscription/catalog.h"

#define ANY_STATE (-1)

/*
 * Under a fixed snapshot, SQL silently passes over subscriptions that have
 * been added or switched since.  The cache shows whether it did.
 */
static void
refuse_unseen(const char *id, const char *model, int state)
{
	ListCell *cell;

	if (!IsolationUsesXactSnapshot())
		return;
	foreach(cell, syncsub_cache()->all)
	{
		SyncsubSubscription *subscription = lfirst(cell);

		if (strcmp(id ? subscription->id : subscription->model,
				   id ? id : model) == 0 &&
			(state == ANY_STATE || state == (int) subscription->state))
			syncsub_refuse_snapshot(psprintf(
				"Subscription \"%s\" has changed since this transaction's snapshot.",
				subscription->id));
	}
}

char *
syncsub_lock_model(const char *model, bool shared)
{
	SyncsubResult found;

	/* A seeded row would collide with the dumped one in a restore. */
	if (strcmp(model, "default") == 0)
		syncsub_sql(
			"INSERT INTO @.syncsub_model_states VALUES ('default', 'running') ON CONFLICT DO NOTHING",
			"");

	found = syncsub_sql(
		shared ?
			"SELECT state FROM @.syncsub_model_states WHERE model = $1 FOR SHARE" :
			"SELECT state FROM @.syncsub_model_states WHERE model = $1 FOR UPDATE",
		"s", model);
	if (found.count == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("model \"%s\" does not exist", model),
				errhint("Create it with syncsub_create_model()."));
	return TextDatumGetCString(found.values[0]);
}

void
syncsub_require_live_model(const char *model, const char *state)
{
	if (strcmp(state, "shutdown") == 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("model \"%s\" has been shut down", model),
			errhint(
				"syncsub_create_model() makes a new, empty one of that name."));
}

void
syncsub_refuse_unknown_subscription(const char *id)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("subscription \"%s\" does not exist", id));
}

static SyncsubResult
select_subscription(const char *sql, const char *id)
{
	SyncsubResult found = syncsub_sql(sql, "s", id);

	if (found.count == 0)
	{
		refuse_unseen(id, NULL, ANY_STATE);
		syncsub_refuse_unknown_subscription(id);
	}
	return found;
}

int64
syncsub_subscription_number(const char *id)
{
	return DatumGetInt64(
		select_subscription(
			"SELECT number FROM @.syncsub_subscriptions WHERE id = $1", id)
			.values[0]);
}

SyncsubState
syncsub_lock_subscription(const char *id, int64 *number)
{
	SyncsubResult found = select_subscription(
		"SELECT number, state FROM @.syncsub_subscriptions WHERE id = $1 FOR NO KEY UPDATE",
		id);

	*number = DatumGetInt64(found.values[0]);
	return syncsub_state_from_text(found.values[1]);
}

void
syncsub_lock_subscription_number(int64 number)
{
	syncsub_sql(
		"SELECT FROM @.syncsub_subscriptions WHERE number = $1 FOR NO KEY UPDATE",
		"i", number);
}

void
syncsub_set_state(int64 number, SyncsubState state)
{
	syncsub_sql(
		"UPDATE @.syncsub_subscriptions SET state = $2, replay = false WHERE number = $1",
		"is", number, syncsub_state_names[state]);
}

bool
syncsub_switch_model(const char *model, SyncsubState from, SyncsubState to)
{
	SyncsubResult switched = syncsub_sql(
		"UPDATE @.syncsub_subscriptions SET state = $3"
		" WHERE model = $1 AND state = $2",
		"sss", model, syncsub_state_names[from], syncsub_state_names[to]);

	refuse_unseen(NULL, model, (int) from);
	return switched.count > 0;
}

/*
 * Writers may be using the subscription's turn and its pending misses, or
 * adding misses.  Touching those could block them or wait for them, so they
 * are left for the sweep.
 */
bool
syncsub_remove_subscriptions(const char *id, const char *model)
{
	SyncsubResult removed = syncsub_sql(
		"WITH removed AS ("
		"  DELETE FROM @.syncsub_subscriptions WHERE id = $1 OR model = $2"
		"  RETURNING number),"
		"dropped AS ("
		"  DELETE FROM @.syncsub_misses WHERE ctid = ANY (ARRAY("
		"    SELECT ctid FROM @.syncsub_misses"
		"    WHERE subscription = ANY (ARRAY(TABLE removed))"
		"      AND reason <> 'pending'"
		"    FOR UPDATE SKIP LOCKED)))"
		"INSERT INTO @.syncsub_cancelled TABLE removed",
		"ss", id, model);

	refuse_unseen(id, model, ANY_STATE);
	return removed.count > 0;
}

void
syncsub_sweep_cancelled(void)
{
	SyncsubResult swept;
	ArrayType *numbers;

	/* One that is in the middle of a batch is left for the next time. */
	syncsub_sql(
		"DELETE FROM @.syncsub_progress WHERE subscription = ANY (ARRAY("
		" SELECT subscription FROM @.syncsub_progress"
		" WHERE subscription = ANY (ARRAY(TABLE @.syncsub_cancelled))"
		" FOR UPDATE SKIP LOCKED))",
		"");
	swept = syncsub_sql(
		"WITH swept AS ("
		"  DELETE FROM @.syncsub_cancelled AS c WHERE NOT EXISTS ("
		"    SELECT FROM @.syncsub_progress WHERE subscription = c.subscription)"
		"  RETURNING subscription)"
		"SELECT array_agg(subscription) FROM swept",
		"");

	if (swept.nulls[0])
		return;
	numbers = DatumGetArrayTypeP(swept.values[0]);
	syncsub_sql("DELETE FROM @.syncsub_turns WHERE subscription = ANY ($1)",
				"I", numbers);
	syncsub_sql("DELETE FROM @.syncsub_misses WHERE subscription = ANY ($1)",
				"I", numbers);
}
