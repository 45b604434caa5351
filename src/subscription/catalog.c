/*-------------------------------------------------------------------------
 *
 * catalog.c
 *	  The table of subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "store/position.h"
#include "store/table_scan.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"

#define ANY_STATE (-1)

/*
 * Runs a statement about a subscription.  Its parameters are the id, the mode,
 * the state, "replay", the number, the start, and then the definition.  In the
 * format, %1$s stands for the definition's columns and %2$s for their
 * parameters.  The text is made on first use, and kept in *sql.
 */
static SyncsubResult
run_with_definition(char **sql, const char *format,
					const SyncsubSubscription *subscription)
{
	const SyncsubParam leading[] = {
		param_string(subscription->id),
		param_string(syncsub_subscription_mode(subscription)),
		param_string(syncsub_state_names[subscription->state]),
		param_bool(subscription->rebuilt_by_worker),
		param_int(subscription->number),
		param_int(subscription->starts_after),
	};
	const SyncsubField *fields = syncsub_subscription_definition(subscription);
	SyncsubParam *params;
	StringInfoData columns;
	StringInfoData values;
	int count = 0;

	while (fields[count].column)
		count++;
	params = palloc0(sizeof(leading) + sizeof(SyncsubParam) * (count + 1));
	memcpy(params, leading, sizeof(leading));

	initStringInfo(&columns);
	initStringInfo(&values);
	for (int i = 0; i < count; i++)
	{
		int number = (int) lengthof(leading) + i + 1;

		params[number - 1] = fields[i].value;
		appendStringInfo(&columns, "%s%s", i > 0 ? ", " : "", fields[i].column);
		appendStringInfo(&values, "%s$%d", i > 0 ? ", " : "", number);
	}
	if (*sql == NULL)
		*sql = MemoryContextStrdup(TopMemoryContext,
								   psprintf(format, columns.data, values.data));
	return syncsub_sql_with(*sql, params);
}

SyncsubComparison
syncsub_catalog_compare(const SyncsubSubscription *subscription)
{
	static char *sql = NULL;
	SyncsubResult stored = run_with_definition(
		&sql,
		"SELECT mode = $2, (%1$s) IS NOT DISTINCT FROM (%2$s)"
		" FROM @.syncsub_subscriptions WHERE id = $1",
		subscription);

	return (SyncsubComparison){stored.count > 0, result_bool(stored, 0),
							   result_bool(stored, 1)};
}

void
syncsub_catalog_insert(SyncsubSubscription *subscription)
{
	static char *sql = NULL;

	/* The owner may have set the sequence back. */
	SyncsubResult highest = syncsub_sql(
		"SELECT greatest((SELECT max(number) FROM @.syncsub_subscriptions),"
		" (SELECT max(subscription) FROM @.syncsub_cancelled))");

	subscription->number = syncsub_sequence_next(SYNCSUB_SUBSCRIPTION_NUMBERS,
												 result_int(highest, 0));
	run_with_definition(
		&sql,
		"INSERT INTO @.syncsub_subscriptions (id, mode, state, replay, number,"
		" starts_after, options, reset_path, %1$s)"
		" VALUES ($1, $2, $3, $4, $5, $6, '{}', NULL, %2$s)",
		subscription);
}

void
syncsub_catalog_replace(const SyncsubSubscription *subscription)
{
	static char *sql = NULL;

	run_with_definition(
		&sql,
		"UPDATE @.syncsub_subscriptions SET (%1$s) = (%2$s) WHERE id = $1",
		subscription);
}

Jsonb *
syncsub_catalog_merge_options(int64 number, const Jsonb *options,
							  const SyncsubFunction *reset)
{
	SyncsubResult merged = syncsub_sql(
		"WITH merged AS ("
		"  SELECT jsonb_strip_nulls(options || $2 || jsonb_strip_nulls(jsonb_build_object('reset', $3))) AS new,"
		"    CASE WHEN $2 ? 'reset' THEN $4 ELSE reset_path END AS path"
		"  FROM @.syncsub_subscriptions WHERE number = $1),"
		"changed AS ("
		"  UPDATE @.syncsub_subscriptions SET options = new, reset_path = path FROM merged"
		"  WHERE number = $1 AND (options, reset_path) IS DISTINCT FROM (new, path))"
		"TABLE merged",
		param_int(number), param_jsonb(options),
		param_string(reset ? syncsub_function_name(reset) : NULL),
		param_string(reset ? reset->search_path : NULL));

	return DatumGetJsonbP(merged.values[0]);
}

/*
 * Under a fixed snapshot, SQL silently passes over subscriptions that have
 * been added or changed since.  The cache shows whether it did.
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

void
syncsub_refuse_unknown_subscription(const char *id)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("subscription \"%s\" does not exist", id));
}

static SyncsubResult
select_subscription(const char *sql, const char *id)
{
	SyncsubResult found = syncsub_sql(sql, param_string(id));

	if (found.count == 0)
	{
		refuse_unseen(id, NULL, ANY_STATE);
		syncsub_refuse_unknown_subscription(id);
	}
	return found;
}

int64
syncsub_catalog_number(const char *id)
{
	return result_int(
		select_subscription(
			"SELECT number FROM @.syncsub_subscriptions WHERE id = $1", id),
		0);
}

SyncsubState
syncsub_catalog_lock(const char *id, int64 *number)
{
	SyncsubResult found = select_subscription(
		"SELECT number, state FROM @.syncsub_subscriptions"
		" WHERE id = $1 FOR NO KEY UPDATE",
		id);

	*number = result_int(found, 0);
	return syncsub_state_from_text(found.values[1]);
}

#define FIND_ROW "SELECT FROM @.syncsub_subscriptions WHERE id = $1"

bool
syncsub_catalog_lock_if_exists(const char *id, bool wait)
{
	SyncsubResult locked = syncsub_sql(wait ? FIND_ROW " FOR NO KEY UPDATE" :
											  FIND_ROW
										   " FOR NO KEY UPDATE SKIP LOCKED",
									   param_string(id));

	return wait || locked.count > 0 ||
		   syncsub_sql(FIND_ROW, param_string(id)).count == 0;
}

void
syncsub_catalog_set_state(int64 number, SyncsubState state)
{
	syncsub_sql("UPDATE @.syncsub_subscriptions SET state = $2, replay = false"
				" WHERE number = $1",
				param_int(number), param_string(syncsub_state_names[state]));
}

bool
syncsub_catalog_switch_model(const char *model, SyncsubState from,
							 SyncsubState to)
{
	SyncsubResult switched = syncsub_sql(
		"UPDATE @.syncsub_subscriptions SET state = $3"
		" WHERE model = $1 AND state = $2",
		param_string(model), param_string(syncsub_state_names[from]),
		param_string(syncsub_state_names[to]));

	refuse_unseen(NULL, model, (int) from);
	return switched.count > 0;
}

ArrayType *
syncsub_catalog_delete(const char *id, const char *model)
{
	SyncsubResult deleted = syncsub_sql(
		"WITH deleted AS ("
		"  DELETE FROM @.syncsub_subscriptions WHERE id = $1 OR model = $2"
		"  RETURNING number),"
		"noted AS (INSERT INTO @.syncsub_cancelled TABLE deleted)"
		"SELECT array_agg(number) FROM deleted",
		param_string(id), param_string(model));

	refuse_unseen(id, model, ANY_STATE);
	return result_array(deleted, 0);
}

ArrayType *
syncsub_catalog_cancelled(void)
{
	return result_array(
		syncsub_sql("SELECT array_agg(subscription) FROM @.syncsub_cancelled"),
		0);
}

ArrayType *
syncsub_catalog_forget_cancelled(void)
{
	SyncsubResult forgotten = syncsub_sql(
		"WITH forgotten AS ("
		"  DELETE FROM @.syncsub_cancelled AS c WHERE NOT EXISTS ("
		"    SELECT FROM @.syncsub_progress WHERE subscription = c.subscription"
		"    UNION ALL"
		"    SELECT FROM @.syncsub_partitions WHERE subscription = c.subscription)"
		"  RETURNING subscription)"
		"SELECT array_agg(subscription) FROM forgotten");

	return result_array(forgotten, 0);
}

void
syncsub_catalog_note_rebuild(int64 number, SyncsubState state)
{
	syncsub_sql(
		"UPDATE @.syncsub_subscriptions"
		" SET state = $2, replay = false, starts_after = 0 WHERE number = $1",
		param_int(number), param_string(syncsub_state_names[state]));
}
