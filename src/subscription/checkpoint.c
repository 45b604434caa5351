/*-------------------------------------------------------------------------
 *
 * checkpoint.c
 *	  How far each subscription has got with events that were stored earlier.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/spi.h"
#include "store/position.h"
#include "store/stream.h"
#include "store/table_scan.h"
#include "store/table_update.h"
#include "subscription/checkpoint.h"
#include "subscription/partitions.h"

#define LOCK_ROW                                                               \
	"SELECT * FROM @.syncsub_progress WHERE subscription = $1 FOR UPDATE"
#define INSERT_ROW                                                             \
	"INSERT INTO @.syncsub_progress AS old"                                    \
	" (subscription, checkpoint, seen_up_to, run, attempts, last_stream) VALUES "
#define NO_FAILURE                                                             \
	"problem = NULL, failed_at = NULL, attempts = 0, back_off = NULL, retry_at = NULL"

static int
column(const char *name)
{
	return syncsub_column_number(SYNCSUB_PROGRESS, name);
}

static SyncsubCheckpoint
unpack_row(SyncsubResult row)
{
	return (SyncsubCheckpoint){
		.position = result_int(row, column("checkpoint")),
		.run = result_int(row, column("run")),
		.reset_schema = result_string(row, column("reset_schema")),
		.reset_name = result_string(row, column("reset_name")),
		.reset_role = result_string(row, column("reset_role")),
		.last_stream = row.nulls[column("last_stream")] ?
						   NULL :
						   DatumGetTextPCopy(row.values[column("last_stream")]),
		.done = result_int(row, column("done")),
		.problem = result_string(row, column("problem")),
		.failed_at = result_int(row, column("failed_at")),
		.retry.attempts = result_int(row, column("attempts")),
		.retry.back_off_ms = result_int(row, column("back_off")),
		.retry.at = result_int(row, column("retry_at")),
		.seen_up_to = row.nulls[column("seen_up_to")] ?
						  PG_INT64_MAX :
						  result_int(row, column("seen_up_to")),
	};
}

void
syncsub_checkpoint_create(int64 subscription, int64 position, int64 seen_up_to)
{
	syncsub_sql(INSERT_ROW "($1, $2, $3, 1, 0, NULL)", param_int(subscription),
				param_int(position), param_int(seen_up_to));
}

bool
syncsub_checkpoint_lock(int64 subscription, bool wait,
						SyncsubCheckpoint *checkpoint)
{
	SyncsubResult row = syncsub_sql(wait ? LOCK_ROW : LOCK_ROW " SKIP LOCKED",
									param_int(subscription));

	*checkpoint = unpack_row(row);
	return row.count > 0;
}

static SyncsubCheckpoint
unpack_scan(SyncsubScan *scan)
{
	slot_getallattrs(scan->slot);
	return unpack_row(
		(SyncsubResult){1, scan->slot->tts_values, scan->slot->tts_isnull});
}

/*
 * Under an old snapshot, the index leads through all of the row's versions.  So
 * look first where the last row was.
 */
SyncsubCheckpoint
syncsub_checkpoint_latest(int64 subscription)
{
	static int64 place = 0;
	SyncsubCheckpoint checkpoint = {0};
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_PROGRESS_BY_SUBSCRIPTION, AccessShareLock,
					   SYNCSUB_CHECKPOINT_SNAPSHOT);
	if ((place != 0 && syncsub_scan_go_to(&scan, place) &&
		 syncsub_scan_int(&scan, column("subscription")) == subscription) ||
		syncsub_scan_find(&scan, subscription))
	{
		place = syncsub_scan_place(&scan);
		checkpoint = unpack_scan(&scan);
	}
	syncsub_scan_end_and_unlock(&scan, AccessShareLock);
	return checkpoint;
}

int64
syncsub_checkpoint_take_over(int64 subscription)
{
	SyncsubResult row = syncsub_sql(
		INSERT_ROW "($1, 0, NULL, 1, 0, NULL)"
				   " ON CONFLICT (subscription) DO UPDATE SET run = old.run + 1"
				   " RETURNING run",
		param_int(subscription));

	return result_int(row, 0);
}

void
syncsub_checkpoint_rewind(int64 subscription, int64 seen_up_to,
						  const char *reset_schema, const char *reset_name)
{
	syncsub_sql(
		"UPDATE @.syncsub_progress SET checkpoint = 0, seen_up_to = $2,"
		" reset_schema = $3, reset_name = $4, reset_role = $5, last_stream = NULL,"
		" done = NULL, total = NULL, rate = NULL, " NO_FAILURE
		" WHERE subscription = $1",
		param_int(subscription), param_int(seen_up_to),
		param_string(reset_schema), param_string(reset_name),
		param_string(GetUserNameFromId(GetUserId(), false)));
}

void
syncsub_checkpoint_note_reset(int64 subscription)
{
	syncsub_sql(
		"UPDATE @.syncsub_progress"
		" SET reset_schema = NULL, reset_name = NULL WHERE subscription = $1",
		param_int(subscription));
}

void
syncsub_checkpoint_save(int64 subscription, int64 position,
						const SyncsubProgress *progress)
{
	SyncsubProgress shown = progress ? *progress : (SyncsubProgress){0};

	syncsub_sql(
		"UPDATE @.syncsub_progress SET checkpoint = $2, " NO_FAILURE ","
		" (done, total, rate) = ("
		"  SELECT $3, $4, $5 WHERE $4 > 0 AND last_stream IS NULL UNION ALL"
		"  SELECT done, total, rate WHERE last_stream IS NOT NULL)"
		" WHERE subscription = $1",
		param_int(subscription), param_int(position), param_int(shown.done),
		param_int(shown.total), param_int(shown.rate));
}

void
syncsub_checkpoint_fail(int64 subscription, const char *problem,
						int64 failed_at, SyncsubRetry retry)
{
	syncsub_sql("UPDATE @.syncsub_progress SET problem = $2, failed_at = $3,"
				" attempts = $4, back_off = $5, retry_at = $6"
				" WHERE subscription = $1",
				param_int(subscription), param_string(problem),
				param_int(failed_at), param_int(retry.attempts),
				param_int(retry.back_off_ms), param_time(retry.at));
}

void
syncsub_checkpoint_touch(int64 subscription)
{
	syncsub_sql(
		"UPDATE @.syncsub_progress SET run = run WHERE subscription = $1",
		param_int(subscription));
}

/*
 * Locking the rows finds those that have changed since a fixed snapshot, but
 * not the new ones.
 */
static void
refuse_unseen_rows(void)
{
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_PROGRESS_BY_SUBSCRIPTION, AccessShareLock,
					   SYNCSUB_LATEST_SNAPSHOT);
	syncsub_scan_seek(&scan, NULL, 0);
	if (syncsub_scan_find_unseen(&scan, GetTransactionSnapshot()))
		syncsub_refuse_snapshot(
			"A subscription has been fed since this transaction's snapshot.");
	syncsub_scan_end(&scan);
}

void
syncsub_checkpoint_clear_problems(void)
{
	syncsub_sql("SELECT FROM @.syncsub_progress WHERE " SYNCSUB_NOT_PULL
				" ORDER BY subscription FOR UPDATE");
	if (IsolationUsesXactSnapshot())
		refuse_unseen_rows();
	syncsub_sql("UPDATE @.syncsub_progress SET problem = NULL"
				" WHERE problem IS NOT NULL");
}

void
syncsub_checkpoint_delete_idle(ArrayType *subscriptions)
{
	syncsub_sql(
		"DELETE FROM @.syncsub_progress WHERE subscription = ANY (ARRAY("
		" SELECT subscription FROM @.syncsub_progress"
		" WHERE subscription = ANY ($1) FOR UPDATE SKIP LOCKED))",
		param_ints(subscriptions));
}

void
syncsub_checkpoint_try_raise(int64 subscription, int64 position)
{
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_PROGRESS_BY_SUBSCRIPTION,
					   RowExclusiveLock, SYNCSUB_CHECKPOINT_SNAPSHOT);
	if (syncsub_scan_find(&scan, subscription) &&
		syncsub_scan_int(&scan, column("checkpoint")) < position &&
		(!IsolationUsesXactSnapshot() || syncsub_scan_in_snapshot(&scan)) &&
		syncsub_row_lock(&scan, false) == SYNCSUB_ROW_LOCKED)
	{
		Size size = sizeof(Datum) * RelationGetDescr(scan.table)->natts;
		Datum *values = palloc(size);

		slot_getallattrs(scan.slot);
		memcpy(values, scan.slot->tts_values, size);
		values[column("checkpoint")] = Int64GetDatum(position);
		syncsub_row_update(&scan, values, scan.slot->tts_isnull);
	}
	syncsub_scan_end(&scan);
}

void
syncsub_checkpoint_begin_streams(int64 subscription, const char *reset_schema,
								 const char *reset_name)
{
	syncsub_sql(
		"UPDATE @.syncsub_progress SET last_stream = '', done = 0, total = $2, rate = 0,"
		" reset_schema = $3, reset_name = $4, reset_role = $5 WHERE subscription = $1",
		param_int(subscription),
		param_int(syncsub_positions_used(syncsub_position_last())),
		param_string(reset_schema), param_string(reset_name),
		param_string(GetUserNameFromId(GetUserId(), false)));
}

void
syncsub_checkpoint_save_stream(int64 subscription, const text *last_stream,
							   const SyncsubProgress *progress)
{
	syncsub_sql(
		"UPDATE @.syncsub_progress SET last_stream = $2, done = $3, total = $4, rate = $5"
		" WHERE subscription = $1",
		param_int(subscription), param_text(last_stream),
		param_int(progress->done), param_int(progress->total),
		param_int(progress->rate));
}

void
syncsub_checkpoint_end_streams(int64 subscription)
{
	syncsub_sql(
		"UPDATE @.syncsub_progress SET last_stream = NULL, done = NULL, total = NULL,"
		" rate = NULL, reset_schema = NULL, reset_name = NULL WHERE subscription = $1",
		param_int(subscription));
}

void
syncsub_checkpoint_forget_stream(const text *stream)
{
	syncsub_sql(
		"UPDATE @.syncsub_progress SET last_stream = coalesce(("
		"  SELECT stream_id FROM @.syncsub_events WHERE stream_id ~<~ $1"
		"  ORDER BY stream_id USING ~>~ LIMIT 1), '')"
		" WHERE last_stream = coalesce($1, last_stream)",
		param_text(stream));
}

/* Visibility is tested by hand, so that no predicate lock is taken. */
static text *
last_stream_in_snapshot(int64 subscription)
{
	text *stream = NULL;
	SyncsubScan scan;
	bool found;

	syncsub_scan_begin(&scan, SYNCSUB_PROGRESS_BY_SUBSCRIPTION, AccessShareLock,
					   SnapshotAny);
	found = syncsub_scan_find(&scan, subscription);
	while (found && !syncsub_scan_in_snapshot(&scan))
		found = syncsub_scan_next(&scan, ForwardScanDirection);
	if (found)
		stream = unpack_scan(&scan).last_stream;
	syncsub_scan_end_and_unlock(&scan, AccessShareLock);
	return stream;
}

/*
 * A rebuild stream by stream writes the subscription's row as it begins and
 * ends.  So a snapshot that sees the row shows whether one is under way, and
 * the answer holds for as long as the subscription is cached.
 */
void
syncsub_checkpoint_check_snapshot(SyncsubSubscription *subscription,
								  const text *stream)
{
	const text *seen;
	const text *latest;

	Assert(IsolationUsesXactSnapshot());
	syncsub_subscription_check_snapshot(subscription);
	if (subscription->no_stream_rebuild || stream == NULL)
		return;
	seen = last_stream_in_snapshot(subscription->number);
	subscription->no_stream_rebuild = seen == NULL;
	if (seen == NULL || !syncsub_stream_comes_after(stream, seen))
		return;
	latest = syncsub_checkpoint_latest(subscription->number).last_stream;
	if (latest == NULL || !syncsub_stream_comes_after(stream, latest))
		syncsub_refuse_snapshot(psprintf(
			"Subscription \"%s\" has been rebuilt for stream \"%s\" since this transaction's snapshot.",
			subscription->id, text_to_cstring(stream)));
}
