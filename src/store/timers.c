/*-------------------------------------------------------------------------
 *
 * timers.c
 *	  The table of timers.
 *
 * Whoever fires a stream's timers has an exclusive lock on them until it
 * commits, and never waits for that lock.  Whoever changes them shares the lock
 * for that statement.  So a firing finds any open change and leaves the stream
 * alone, and a change waits for a firing before it touches any row.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "postmaster/bgworker.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/back_off.h"
#include "pg/extension.h"
#include "pg/lock.h"
#include "pg/sleep.h"
#include "pg/spi.h"
#include "store/table_insert.h"
#include "store/timers.h"

/* A firing that is waiting for a lock has given up well before this. */
#define POLL_FOR_MS 2000

/* So many of a stream's timers are tested for open changes. */
#define MAX_TESTED 100

enum
{
	COLUMN_STREAM,
	COLUMN_KEY,
	COLUMN_DUE,
	COLUMN_EVENTS,
	COLUMN_INHERITED,
	COLUMN_ROLE,
	COLUMN_FIRE_AT
};

/* This counts the statements with which this process has changed timers. */
static uint64 changes = 0;

/*
 * The handlers of a firing may be waiting for us.  If we queued for the lock,
 * that would be a deadlock, which could fail our transaction instead of theirs.
 * Workers do queue, since two of them may be waiting for each other.
 */
static void
begin_change(const text *stream)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													   POLL_FOR_MS);
	uint64 key = syncsub_lock_key(stream);

	changes++;
	syncsub_lock_relation(SYNCSUB_TIMERS, RowExclusiveLock);
	while (MyBgworkerEntry == NULL && GetCurrentTimestamp() < deadline)
	{
		if (syncsub_try_lock(SYNCSUB_LOCK_TIMERS, key, ShareLock))
			return;
		syncsub_sleep(1);
	}
	syncsub_lock(SYNCSUB_LOCK_TIMERS, key, ShareLock);
}

static void
end_change(const text *stream)
{
	syncsub_unlock(SYNCSUB_LOCK_TIMERS, syncsub_lock_key(stream), ShareLock);
}

/* Begins a scan of one timer, or with a NULL key of all of the stream's. */
static void
scan_stream(SyncsubScan *scan, SyncsubRel index, const text *stream,
			const text *key, Snapshot snapshot)
{
	ScanKeyData keys[] = {syncsub_key_text(1, PointerGetDatum(stream)),
						  syncsub_key_text(2, PointerGetDatum(key))};

	syncsub_scan_begin(scan, index, RowExclusiveLock, snapshot);
	syncsub_scan_seek(scan, keys, key ? 2 : 1);
}

/* One that is due in the past takes its turn behind those that are waiting. */
void
syncsub_timers_store(const SyncsubTimer *timer)
{
	begin_change(timer->stream);
	syncsub_sql(
		"INSERT INTO @.syncsub_timer_rows VALUES ($1, $2, $3, $4, $5, $6, $7, 0, NULL, NULL, NULL)"
		" ON CONFLICT (stream_id, key) DO UPDATE SET due = $3, events = $4,"
		"  inherited = $5, role = $6, fire_at = $7,"
		"  attempts = 0, back_off = NULL, sqlstate = NULL, error = NULL",
		param_text(timer->stream), param_text(timer->key),
		param_time(timer->due), param_jsonb(DatumGetJsonbP(timer->events)),
		param_jsonb(timer->inherited), param_string(timer->role),
		param_time(Max(timer->due, GetCurrentTimestamp())));
	end_change(timer->stream);
}

/*
 * Under a fixed snapshot, SQL passes over the timers that have been added
 * since.
 */
static void
refuse_unseen(const text *stream, const text *key)
{
	SyncsubScan scan;

	scan_stream(&scan, SYNCSUB_TIMERS_BY_KEY, stream, key,
				SYNCSUB_CHECKPOINT_SNAPSHOT);
	if (syncsub_scan_next(&scan, ForwardScanDirection))
		syncsub_refuse_snapshot(
			"A timer has been scheduled since this transaction's snapshot.");
	syncsub_scan_end(&scan);
}

int64
syncsub_timers_delete(const text *stream, const text *key)
{
	SyncsubResult deleted;

	begin_change(stream);
	deleted = syncsub_sql(
		"DELETE FROM @.syncsub_timer_rows WHERE stream_id = $1 AND ($2 IS NULL OR key = $2)",
		param_text(stream), param_text(key));
	if (IsolationUsesXactSnapshot())
		refuse_unseen(stream, key);
	end_change(stream);
	return (int64) deleted.count;
}

void
syncsub_timers_truncate(void)
{
	syncsub_sql("TRUNCATE @.syncsub_timer_rows");
}

void
syncsub_timers_scrub(const text *stream)
{
	changes++;
	syncsub_sql(
		"UPDATE @.syncsub_timer_rows SET error = NULL WHERE stream_id = $1 AND error IS NOT NULL",
		param_text(stream));
}

bool
syncsub_timers_try_lock(const text *stream)
{
	return syncsub_try_lock(SYNCSUB_LOCK_TIMERS, syncsub_lock_key(stream),
							ExclusiveLock);
}

void
syncsub_timers_unlock(const text *stream)
{
	syncsub_unlock(SYNCSUB_LOCK_TIMERS, syncsub_lock_key(stream),
				   ExclusiveLock);
}

bool
syncsub_timers_are_busy(const text *stream)
{
	bool busy = false;
	SyncsubScan scan;

	scan_stream(&scan, SYNCSUB_TIMERS_BY_DUE, stream, NULL, NULL);
	for (int i = 0; i < MAX_TESTED && !busy &&
					syncsub_scan_next(&scan, ForwardScanDirection);
		 i++)
		busy = TransactionIdIsValid(syncsub_scan_open_writer(&scan)) ||
			   syncsub_scan_is_busy(&scan);
	syncsub_scan_end(&scan);
	return busy;
}

SyncsubTimer
syncsub_timers_unpack(SyncsubScan *scan)
{
	TupleDesc desc = RelationGetDescr(scan->table);
	SyncsubResult row = {1, palloc(sizeof(Datum) * desc->natts),
						 palloc(sizeof(bool) * desc->natts)};

	heap_deform_tuple(ExecCopySlotHeapTuple(scan->slot), desc, row.values,
					  row.nulls);
	return (SyncsubTimer){
		.stream = DatumGetTextPP(row.values[COLUMN_STREAM]),
		.key = DatumGetTextPP(row.values[COLUMN_KEY]),
		.due = result_int(row, COLUMN_DUE),
		.events = row.values[COLUMN_EVENTS],
		.inherited = row.nulls[COLUMN_INHERITED] ?
						 NULL :
						 DatumGetJsonbP(row.values[COLUMN_INHERITED]),
		.role = result_string(row, COLUMN_ROLE),
		.fire_at = result_int(row, COLUMN_FIRE_AT),
		.place = syncsub_scan_place(scan),
	};
}

void
syncsub_timers_open(SyncsubTimerCursor *cursor, const text *stream)
{
	cursor->stream = stream;
	cursor->changes = changes;
	scan_stream(&cursor->scan, SYNCSUB_TIMERS_BY_DUE, stream, NULL,
				SYNCSUB_LATEST_SNAPSHOT);
}

/* Starting over each time would pass all the timers that have been fired. */
bool
syncsub_timers_next(SyncsubTimerCursor *cursor, SyncsubTimer *timer)
{
	if (cursor->changes != changes)
	{
		syncsub_timers_close(cursor);
		syncsub_timers_open(cursor, cursor->stream);
	}
	if (!syncsub_scan_next(&cursor->scan, ForwardScanDirection))
		return false;
	*timer = syncsub_timers_unpack(&cursor->scan);
	return true;
}

void
syncsub_timers_close(SyncsubTimerCursor *cursor)
{
	syncsub_scan_end(&cursor->scan);
}

bool
syncsub_timers_find_own(const text *stream, const text *key,
						SyncsubTimer *timer)
{
	SyncsubScan scan;
	bool found;

	scan_stream(&scan, SYNCSUB_TIMERS_BY_KEY, stream, key,
				SYNCSUB_CHECKPOINT_SNAPSHOT);
	found = syncsub_scan_next(&scan, ForwardScanDirection) &&
			syncsub_scan_is_ours(&scan);
	if (found)
		*timer = syncsub_timers_unpack(&scan);
	syncsub_scan_end(&scan);
	return found;
}

void
syncsub_timers_scan(SyncsubScan *scan)
{
	syncsub_scan_begin(scan, SYNCSUB_TIMERS_BY_TIME, AccessShareLock,
					   SYNCSUB_CHECKPOINT_SNAPSHOT);
	syncsub_scan_seek(scan, NULL, 0);
}

TimestampTz
syncsub_timers_fire_at(SyncsubScan *scan)
{
	return syncsub_scan_int(scan, COLUMN_FIRE_AT);
}

text *
syncsub_timers_stream(SyncsubScan *scan)
{
	return DatumGetTextPP(syncsub_scan_value(scan, COLUMN_STREAM));
}

bool
syncsub_timers_take(const SyncsubTimer *timer)
{
	Relation table = syncsub_open(SYNCSUB_TIMERS, RowExclusiveLock);
	TM_FailureData failure;
	ItemPointerData tid;
	bool taken;

	itemptr_decode(&tid, timer->place);
	taken = table_tuple_delete(table, &tid, GetCurrentCommandId(true),
							   GetActiveSnapshot(), InvalidSnapshot, true,
							   &failure, false) == TM_Ok;
	if (taken)
		syncsub_row_was_deleted(table, &tid);
	relation_close(table, NoLock);
	return taken;
}

text *
syncsub_timers_fail(int64 place, int sqlstate, const char *error,
					bool is_attempt)
{
	TimestampTz now = GetCurrentTimestamp();
	ItemPointerData tid;
	SyncsubParam row = {PointerGetDatum(&tid), TIDOID};
	SyncsubResult found;
	SyncsubRetry retry;
	text *stream;

	itemptr_decode(&tid, place);
	found = syncsub_sql(
		"SELECT stream_id, attempts, back_off FROM @.syncsub_timer_rows"
		" WHERE ctid = $1 AND fire_at <= $2 FOR UPDATE SKIP LOCKED",
		row, param_time(now));
	if (found.count == 0)
		return NULL;
	stream = DatumGetTextPP(found.values[0]);
	retry = syncsub_back_off(
		(SyncsubRetry){result_int(found, 1), result_int(found, 2)}, is_attempt,
		now);
	syncsub_sql(
		"UPDATE @.syncsub_timer_rows SET attempts = $2, back_off = $3, fire_at = $4,"
		" sqlstate = $5, error = $6 WHERE ctid = $1",
		row, param_int(retry.attempts), param_int(retry.back_off_ms),
		param_time(retry.at), param_string(unpack_sql_state(sqlstate)),
		param_string(error));
	return is_attempt && retry.attempts == 1 ? stream : NULL;
}
