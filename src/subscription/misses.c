/*-------------------------------------------------------------------------
 *
 * misses.c
 *	  Recording the events that a subscription did not get.
 *
 * Misses are keyed by the subscription's number, with no foreign key: one would
 * make cancelling wait for writers, and then fail them.  The view joins them
 * to the subscriptions, which hides any that outlive their own.
 *
 * A forgotten miss stays, hidden, while an earlier one is left.  A catch-up
 * would otherwise take its event for one that the handler has seen.  It also
 * stays until its stream has been freed and the checkpoint has passed it.  With
 * a reset function it stays until a rebuild, so that no erasure replays it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"

#include "pg/extension.h"
#include "pg/spi.h"
#include "pg/xact.h"
#include "subscription/misses.h"

/*
 * As the error of a pending miss, this tells its delivery to record no error
 * text.
 */
#define ERASED "'the event was erased meanwhile'"

typedef struct FilterTest
{
	SyncsubSubscription *subscription;
	const SyncsubEvent *event;
	bool accepted;
} FilterTest;

static void
test_filter(void *arg)
{
	FilterTest *test = arg;

	test->accepted = syncsub_subscription_accepts(test->subscription,
												  test->event);
}

static void
insert_miss(SyncsubMisses *misses, const SyncsubSubscription *subscription,
			const SyncsubEvent *event, const char *reason, const char *error)
{
	Datum values[MISS_NCOLUMNS] = {
		[MISS_SUBSCRIPTION] = Int64GetDatum(subscription->number),
		[MISS_POSITION] = event->values[EVENT_POSITION],
		[MISS_REASON] = CStringGetTextDatum(reason),
		[MISS_ERROR] = error ? CStringGetTextDatum(error) : 0,
		[MISS_REPEATED] = BoolGetDatum(misses->repeated),
	};
	bool nulls[MISS_NCOLUMNS] = {[MISS_ERROR] = error == NULL};

	memset(&nulls[MISS_HOLDS], true, MISS_NCOLUMNS - MISS_HOLDS);
	if (subscription->async && strcmp(reason, "failed") != 0)
	{
		values[MISS_HOLDS] = PointerGetDatum(
			syncsub_subscription_stream(subscription, event));
		nulls[MISS_HOLDS] = false;
	}
	if (!misses->open)
		syncsub_insert_begin(&misses->insert, SYNCSUB_MISSES);
	misses->open = true;
	syncsub_insert_row(&misses->insert, values, nulls);
	pfree(DatumGetPointer(values[MISS_REASON]));
	if (error)
		pfree(DatumGetPointer(values[MISS_ERROR]));
}

bool
syncsub_would_receive(SyncsubSubscription *subscription,
					  const SyncsubEvent *event, const char **error)
{
	FilterTest test = {subscription, event, true};
	ErrorData *raised = subscription->predicate ?
							syncsub_try(test_filter, &test) :
							NULL;

	if (raised)
	{
		if (error)
			*error = pstrdup(raised->message);
		FreeErrorData(raised);
	}
	return test.accepted;
}

bool
syncsub_miss(SyncsubMisses *misses, SyncsubSubscription *subscription,
			 const SyncsubEvent *event, const char *reason, const char *error)
{
	if (!syncsub_would_receive(subscription, event, &error))
		return false;
	insert_miss(misses, subscription, event, reason, error);
	return true;
}

void
syncsub_misses_end(SyncsubMisses *misses)
{
	if (!misses->open)
		return;
	syncsub_insert_flush(&misses->insert);
	syncsub_insert_end(&misses->insert);
	syncsub_insert_close(&misses->insert);
	misses->open = false;
}

#define CLAIM(condition)                                                       \
	"WITH claimed AS ("                                                        \
	"  DELETE FROM @.syncsub_misses WHERE subscription = $1 AND " condition    \
	"  RETURNING global_position, reason, repeated)"                           \
	"SELECT ARRAY(SELECT global_position FROM claimed ORDER BY 1),"            \
	"  ARRAY(SELECT global_position FROM claimed WHERE NOT repeated"           \
	"    AND reason NOT IN ('imported', 'forgotten') ORDER BY 1)"

static SyncsubClaimed
claim(int64 subscription, ArrayType *positions, bool drop_forgotten)
{
	SyncsubResult claimed = syncsub_sql(
		CLAIM("global_position = ANY ($2) AND (reason <> 'forgotten' OR $3)"),
		param_int(subscription), param_ints(positions),
		param_bool(drop_forgotten));

	return (SyncsubClaimed){result_array(claimed, 0), result_array(claimed, 1)};
}

SyncsubClaimed
syncsub_misses_claim(int64 subscription, ArrayType *positions)
{
	return claim(subscription, positions, false);
}

SyncsubClaimed
syncsub_misses_claim_all(int64 subscription, ArrayType *positions)
{
	return claim(subscription, positions, true);
}

SyncsubClaimed
syncsub_misses_claim_range(int64 subscription, int64 after, int64 last,
						   ArrayType *spared, bool drop_forgotten)
{
	SyncsubResult claimed = syncsub_sql(
		CLAIM(
			"global_position > $2 AND global_position <= $3"
			" AND global_position <> ALL ($4) AND (reason <> 'forgotten' OR $5)"),
		param_int(subscription), param_int(after), param_int(last),
		param_ints(spared), param_bool(drop_forgotten));

	return (SyncsubClaimed){result_array(claimed, 0), result_array(claimed, 1)};
}

void
syncsub_misses_fail(int64 subscription, ArrayType *positions, const char *error)
{
	syncsub_sql(
		"WITH owed AS ("
		"  SELECT global_position, error FROM @.syncsub_misses"
		"  WHERE subscription = $1 AND global_position = ANY ($2)"
		"    AND reason = 'pending' FOR UPDATE)"
		"UPDATE @.syncsub_misses SET reason = 'failed', error = (SELECT $3"
		"  WHERE NOT EXISTS (SELECT FROM owed WHERE error = " ERASED "))"
		"WHERE subscription = $1"
		"  AND global_position = ANY (ARRAY(SELECT global_position FROM owed))",
		param_int(subscription), param_ints(positions), param_string(error));
}

/*
 * An array handler's error may quote a forgotten event, whose erasure would no
 * longer find it.
 */
static void
clear_errors_of_writes(int64 subscription, ArrayType *positions)
{
	syncsub_sql(
		"UPDATE @.syncsub_misses AS m SET error = NULL FROM @.syncsub_events AS e"
		" WHERE subscription = $1 AND e.global_position = m.global_position"
		" AND (SELECT takes_array FROM @.syncsub_subscriptions WHERE number = $1)"
		" AND error <> " ERASED " AND (error, recorded_at) IN ("
		"  SELECT error, recorded_at FROM @.syncsub_misses JOIN @.syncsub_events USING (global_position)"
		"  WHERE subscription = $1 AND global_position = ANY ($2))",
		param_int(subscription), param_ints(positions));
}

int64
syncsub_misses_forget(int64 subscription, ArrayType *positions)
{
	SyncsubResult forgotten;

	if (positions)
		clear_errors_of_writes(subscription, positions);
	forgotten = syncsub_sql(
		"UPDATE @.syncsub_misses SET reason = 'forgotten', error = NULL,"
		" retry_at = CASE WHEN holds IS NOT NULL THEN clock_timestamp() END"
		" WHERE subscription = $1 AND reason <> 'forgotten'"
		" AND ($2 IS NULL OR global_position = ANY ($2))",
		param_int(subscription), param_ints(positions));

	syncsub_misses_purge_forgotten(subscription);
	return (int64) forgotten.count;
}

void
syncsub_misses_purge_forgotten(int64 subscription)
{
	syncsub_sql(
		"DELETE FROM @.syncsub_misses WHERE ctid = ANY (ARRAY("
		" SELECT ctid FROM @.syncsub_misses"
		" WHERE subscription = $1 AND reason = 'forgotten' AND holds IS NULL"
		" AND NOT EXISTS (SELECT FROM @.syncsub_subscriptions"
		"   WHERE number = $1 AND options ? 'reset')"
		" AND global_position < least($2,"
		"  (SELECT min(global_position) FROM @.syncsub_misses"
		"   WHERE subscription = $1 AND reason <> 'forgotten'),"
		"  (SELECT checkpoint + 1"
		"   FROM @.syncsub_progress, @.syncsub_subscriptions"
		"   WHERE subscription = $1 AND number = $1 AND (mode <> 'sync' OR replay)))"
		" FOR UPDATE SKIP LOCKED))",
		param_int(subscription), param_int(PG_INT64_MAX));
}

/* Spelling out the subscriptions lets the planner use the primary key. */
#define MISSES_AT_POSITIONS                                                    \
	"(SELECT number FROM @.syncsub_subscriptions"                              \
	" UNION ALL TABLE @.syncsub_cancelled) AS s, unnest($1) AS p"              \
	" WHERE m.subscription = s.number AND m.global_position = p"

#define ERRORS_AT_POSITIONS                                                       \
	"SELECT subscription, error FROM @.syncsub_misses AS m, " MISSES_AT_POSITIONS \
	" AND m.error <> " ERASED

/* One failure of an array handler puts the same text on all of its events. */
void
syncsub_misses_scrub(ArrayType *positions, bool drop)
{
	syncsub_sql("UPDATE @.syncsub_misses AS m SET error = " ERASED
				" FROM " MISSES_AT_POSITIONS " AND m.reason = 'pending'",
				param_ints(positions));
	if (syncsub_sql(ERRORS_AT_POSITIONS " LIMIT 1", param_ints(positions))
			.count > 0)
		syncsub_sql("UPDATE @.syncsub_misses SET error = NULL"
					" WHERE (subscription, error) IN (" ERRORS_AT_POSITIONS ")",
					param_ints(positions));
	if (drop)
		syncsub_sql(
			"DELETE FROM @.syncsub_misses AS m USING " MISSES_AT_POSITIONS,
			param_ints(positions));
}

void
syncsub_misses_delete_idle(ArrayType *subscriptions)
{
	syncsub_sql("DELETE FROM @.syncsub_misses WHERE ctid = ANY (ARRAY("
				"  SELECT ctid FROM @.syncsub_misses"
				"  WHERE subscription = ANY ($1) AND reason <> 'pending'"
				"  FOR UPDATE SKIP LOCKED))",
				param_ints(subscriptions));
}

void
syncsub_misses_delete_all(ArrayType *subscriptions)
{
	syncsub_sql("DELETE FROM @.syncsub_misses WHERE subscription = ANY ($1)",
				param_ints(subscriptions));
}

void
syncsub_misses_truncate(void)
{
	syncsub_sql("TRUNCATE @.syncsub_misses");
}

int64
syncsub_misses_count(int64 subscription, int64 *last)
{
	SyncsubResult counted = syncsub_sql(
		"SELECT count(*), max(global_position) FROM @.syncsub_misses"
		" WHERE subscription = $1 AND reason <> 'forgotten'",
		param_int(subscription));

	*last = result_int(counted, 1);
	return result_int(counted, 0);
}

int64
syncsub_misses_next_failed(int64 subscription, int64 after, int64 up_to)
{
	SyncsubResult found = syncsub_sql(
		"SELECT coalesce(min(global_position), $3) FROM @.syncsub_misses"
		" WHERE subscription = $1 AND reason = 'failed'"
		" AND global_position > $2 AND global_position <= $3",
		param_int(subscription), param_int(after), param_int(up_to));

	return result_int(found, 0);
}

static void
seek(SyncsubScan *scan, int64 subscription, StrategyNumber strategy,
	 int64 position)
{
	ScanKeyData keys[] = {
		syncsub_key_int(1, BTEqualStrategyNumber, subscription),
		syncsub_key_int(2, strategy, position)};

	syncsub_scan_seek(scan, keys, lengthof(keys));
}

static SyncsubMissKind
read_next(SyncsubScan *scan)
{
	if (!syncsub_scan_next(scan, ForwardScanDirection))
		return SYNCSUB_NOT_MISSED;
	return syncsub_text_is(syncsub_scan_value(scan, MISS_REASON), "forgotten") ?
			   SYNCSUB_FORGOTTEN :
			   SYNCSUB_MISSED;
}

void
syncsub_misses_scan(SyncsubScan *scan, int64 subscription, int64 after,
					Snapshot snapshot)
{
	syncsub_scan_begin(scan, SYNCSUB_MISSES_BY_POSITION, AccessShareLock,
					   snapshot);
	seek(scan, subscription, BTGreaterStrategyNumber, after);
}

int64
syncsub_misses_next(SyncsubScan *scan)
{
	SyncsubMissKind kind;

	do
		kind = read_next(scan);
	while (kind == SYNCSUB_FORGOTTEN);
	return kind == SYNCSUB_MISSED ? syncsub_scan_int(scan, MISS_POSITION) : 0;
}

SyncsubMissKind
syncsub_misses_find(SyncsubScan *scan, int64 subscription, int64 position)
{
	seek(scan, subscription, BTEqualStrategyNumber, position);
	return read_next(scan);
}

int64
syncsub_misses_skip_to(SyncsubScan *scan, int64 subscription, int64 position)
{
	seek(scan, subscription, BTGreaterEqualStrategyNumber, position);
	return syncsub_scan_next(scan, ForwardScanDirection) ?
			   syncsub_scan_int(scan, MISS_POSITION) :
			   PG_INT64_MAX;
}

bool
syncsub_misses_contain(int64 subscription, int64 position)
{
	SyncsubMissKind kind;
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_MISSES_BY_POSITION, AccessShareLock,
					   SYNCSUB_LATEST_SNAPSHOT);
	kind = syncsub_misses_find(&scan, subscription, position);
	syncsub_scan_end_and_unlock(&scan, AccessShareLock);
	return kind == SYNCSUB_MISSED;
}

void
syncsub_misses_lock_table(void)
{
	syncsub_lock_relation(SYNCSUB_MISSES, RowExclusiveLock);
}

/* A fixed snapshot may have misses that are gone, which SQL has to find. */
static bool
may_have_any(int64 subscription)
{
	SyncsubScan scan;
	bool found;

	syncsub_misses_lock_table();
	syncsub_scan_begin(&scan, SYNCSUB_MISSES_BY_POSITION, AccessShareLock,
					   SYNCSUB_CHECKPOINT_SNAPSHOT);
	found = syncsub_scan_find(&scan, subscription);
	syncsub_scan_end(&scan);
	return found || IsolationUsesXactSnapshot();
}

static SyncsubParam
param_streams(List *streams)
{
	ArrayBuildState *names = NULL;
	ListCell *cell;

	foreach(cell, streams)
		names = accumArrayResult(names, PointerGetDatum(lfirst(cell)), false,
								 TEXTOID, CurrentMemoryContext);
	return param_texts(
		DatumGetArrayTypeP(makeArrayResult(names, CurrentMemoryContext)));
}

#define OF_STREAMS                                                             \
	" WHERE subscription = $1 AND global_position = ANY (ARRAY("               \
	"  SELECT global_position FROM @.syncsub_events WHERE stream_id = ANY ($2)))"

bool
syncsub_misses_hold_streams(int64 subscription, List *streams)
{
	return may_have_any(subscription) &&
		   syncsub_sql("UPDATE @.syncsub_misses SET reason = reason" OF_STREAMS,
					   param_int(subscription), param_streams(streams))
				   .count > 0;
}

bool
syncsub_misses_try_lock_streams(int64 subscription, List *streams)
{
	return !may_have_any(subscription) ||
		   syncsub_sql(
			   "WITH locked AS (SELECT global_position FROM @.syncsub_misses" OF_STREAMS
			   " FOR UPDATE SKIP LOCKED)"
			   "SELECT global_position FROM @.syncsub_misses" OF_STREAMS
			   " EXCEPT TABLE locked",
			   param_int(subscription), param_streams(streams))
				   .count == 0;
}
