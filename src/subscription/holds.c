/*-------------------------------------------------------------------------
 *
 * holds.c
 *	  The misses that hold up a stream, while the other streams go on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/tuptable.h"
#include "utils/timestamp.h"

#include "pg/datum.h"
#include "pg/spi.h"
#include "subscription/holds.h"

void
syncsub_holds_scan(SyncsubScan *scan, Snapshot snapshot)
{
	syncsub_scan_begin(scan, SYNCSUB_MISSES_BY_STREAM, AccessShareLock,
					   snapshot);
}

bool
syncsub_holds_exist(SyncsubScan *scan, int64 subscription)
{
	return syncsub_scan_find(scan, subscription);
}

void
syncsub_holds_seek(SyncsubScan *scan, int64 subscription, const text *stream)
{
	ScanKeyData keys[] = {
		syncsub_key_int(1, BTEqualStrategyNumber, subscription),
		syncsub_key_text(2, PointerGetDatum(stream))};

	syncsub_scan_seek(scan, keys, lengthof(keys));
}

/* A consumer may have asked for a delay that is longer than any back-off. */
bool
syncsub_hold_is_due(SyncsubScan *scan)
{
	TimestampTz at = syncsub_scan_int(scan, MISS_RETRY_AT);
	TimestampTz now = GetCurrentTimestamp();

	if (!slot_attisnull(scan->slot, MISS_BACK_OFF + 1) &&
		syncsub_scan_int(scan, MISS_BACK_OFF) > SYNCSUB_MAX_BACK_OFF_MS)
		return at <= now;
	return syncsub_is_due(at, now);
}

SyncsubHoldKind
syncsub_holds_next(SyncsubScan *scan, const SyncsubSubscription *subscription)
{
	Datum reason;

	if (!syncsub_scan_next(scan, ForwardScanDirection))
		return SYNCSUB_HOLD_NONE;
	reason = syncsub_scan_value(scan, MISS_REASON);
	if (syncsub_text_is(reason, "held"))
		return SYNCSUB_HOLD_READY;
	if (syncsub_text_is(reason, "forgotten") ||
		(subscription->skips && syncsub_text_is(reason, "failed")))
		return SYNCSUB_HOLD_VOID;
	if (syncsub_text_is(reason, "retrying") &&
		(slot_attisnull(scan->slot, MISS_RETRY_AT + 1) ||
		 syncsub_hold_is_due(scan)))
		return SYNCSUB_HOLD_READY;
	return SYNCSUB_HOLD_FIRM;
}

void
syncsub_holds_scan_retries(SyncsubScan *scan, int64 subscription,
						   Snapshot snapshot)
{
	ScanKeyData key = syncsub_key_int(1, BTEqualStrategyNumber, subscription);

	syncsub_scan_begin(scan, SYNCSUB_MISSES_BY_RETRY, AccessShareLock,
					   snapshot);
	syncsub_scan_seek(scan, &key, 1);
}

bool
syncsub_holds_will_retry(int64 subscription, int64 position)
{
	bool found = false;
	SyncsubScan scan;

	syncsub_holds_scan_retries(&scan, subscription, SYNCSUB_LATEST_SNAPSHOT);
	while (!found && syncsub_scan_next(&scan, ForwardScanDirection))
		found = syncsub_scan_int(&scan, MISS_POSITION) <= position;
	syncsub_scan_end_and_unlock(&scan, AccessShareLock);
	return found;
}

void
syncsub_holds_settle(const SyncsubSubscription *subscription,
					 ArrayType *positions)
{
	SyncsubResult forgotten = syncsub_sql(
		"WITH settled AS ("
		"  UPDATE @.syncsub_misses SET retry_at = NULL, holds = CASE"
		"    WHEN reason <> 'forgotten' AND (reason <> 'failed' OR NOT $3) THEN holds END"
		"  WHERE subscription = $1 AND global_position = ANY ($2)"
		"  RETURNING reason)"
		"SELECT FROM settled WHERE reason = 'forgotten' LIMIT 1",
		param_int(subscription->number), param_ints(positions),
		param_bool(subscription->skips));

	if (forgotten.count > 0)
		syncsub_misses_purge_forgotten(subscription->number);
}

void
syncsub_holds_wake(const SyncsubSubscription *subscription, List *streams,
				   TimestampTz at)
{
	SyncsubPositionList ready = {0};
	SyncsubScan scan;
	ListCell *cell;

	syncsub_holds_scan(&scan, SYNCSUB_LATEST_SNAPSHOT);
	foreach(cell, streams)
	{
		syncsub_holds_seek(&scan, subscription->number, lfirst(cell));
		if (syncsub_holds_next(&scan, subscription) == SYNCSUB_HOLD_READY)
			syncsub_positions_add(&ready,
								  syncsub_scan_int(&scan, MISS_POSITION));
	}
	syncsub_scan_end(&scan);
	if (ready.count > 0)
		syncsub_sql("UPDATE @.syncsub_misses SET retry_at = least(retry_at, $3)"
					" WHERE subscription = $1 AND global_position = ANY ($2)",
					param_int(subscription->number),
					param_ints(syncsub_positions_array(&ready)),
					param_time(at));
}

void
syncsub_holds_recheck(int64 subscription, bool exclusive)
{
	syncsub_sql(
		"UPDATE @.syncsub_misses AS m SET retry_at = coalesce(retry_at, now()),"
		" holds = coalesce((SELECT stream_id FROM @.syncsub_events"
		"   WHERE global_position = m.global_position AND NOT $2), '')"
		" WHERE subscription = $1 AND holds IS NOT NULL",
		param_int(subscription), param_bool(exclusive));
}

SyncsubHold
syncsub_hold_lock(int64 subscription, int64 position)
{
	SyncsubResult row = syncsub_sql(
		"SELECT * FROM @.syncsub_misses"
		" WHERE subscription = $1 AND global_position = $2 FOR UPDATE",
		param_int(subscription), param_int(position));

	return (SyncsubHold){
		.reason = result_string(row, MISS_REASON),

		.repeated = result_bool(row, MISS_REPEATED),
		.retry.attempts = result_int(row, MISS_ATTEMPTS),
		.retry.back_off_ms = result_int(row, MISS_BACK_OFF),
	};
}

/*
 * A miss that is to hold up its stream no longer is made due, in order to free
 * that.
 */
void
syncsub_holds_store(int64 subscription, ArrayType *positions, SyncsubHold hold)
{
	syncsub_sql(
		"INSERT INTO @.syncsub_misses AS m"
		" SELECT $1, unnest($2), $3, $4, $5, $6, $7, $8, $9, nullif($10, $11)"
		" ON CONFLICT (subscription, global_position) DO UPDATE SET"
		"  reason = $3, error = $4, repeated = m.repeated OR m.reason = 'imported',"
		"  holds = coalesce($6, m.holds), sqlstate = $7, attempts = $8, back_off = $9,"
		"  retry_at = CASE WHEN $6 IS NULL AND m.holds IS NOT NULL"
		"    THEN clock_timestamp() ELSE excluded.retry_at END"
		" WHERE m.reason <> 'forgotten'",
		param_int(subscription), param_ints(positions),
		param_string(hold.reason), param_string(hold.error),
		param_bool(hold.repeated), param_text(hold.stream),
		param_string(unpack_sql_state(hold.sqlstate)),
		param_int(hold.retry.attempts), param_int(hold.retry.back_off_ms),
		param_time(hold.retry.at), param_time(0));
}

void
syncsub_holds_finish(int64 subscription, ArrayType *positions)
{
	syncsub_sql("DELETE FROM @.syncsub_misses"
				" WHERE subscription = $1 AND global_position = ANY ($2)"
				" AND reason IN ('held', 'retrying')",
				param_int(subscription), param_ints(positions));
}

void
syncsub_holds_suspect(int64 subscription, ArrayType *positions)
{
	syncsub_sql("UPDATE @.syncsub_misses SET reason = 'retrying'"
				" WHERE subscription = $1 AND global_position = ANY ($2)"
				" AND reason = 'held'",
				param_int(subscription), param_ints(positions));
}

void
syncsub_holds_release_all(int64 subscription)
{
	syncsub_sql(
		"UPDATE @.syncsub_misses AS m SET"
		" reason = CASE reason WHEN 'failed' THEN 'retrying' ELSE 'held' END,"
		" repeated = repeated OR reason = 'imported',"
		" holds = coalesce(holds, (SELECT stream_id FROM @.syncsub_events"
		"   WHERE global_position = m.global_position), '')"
		" WHERE subscription = $1 AND reason IN ('failed', 'imported')",
		param_int(subscription));
	syncsub_sql(
		"UPDATE @.syncsub_misses SET retry_at = now()"
		" WHERE subscription = $1 AND (reason = 'retrying' OR global_position IN ("
		"  SELECT min(global_position) FROM @.syncsub_misses"
		"  WHERE subscription = $1 AND holds IS NOT NULL GROUP BY holds))",
		param_int(subscription));
}
