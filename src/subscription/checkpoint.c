/*-------------------------------------------------------------------------
 *
 * checkpoint.c
 *	  How far each subscription has got with events that were stored earlier.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "subscription/checkpoint.h"
#include "store/table_scan.h"
#include "pg/spi.h"

#define COLUMN_CHECKPOINT 1

#define LOCK_ROW                                                               \
	"SELECT checkpoint, run, reset_schema, reset_name"                         \
	" FROM @.syncsub_progress WHERE subscription = $1 FOR UPDATE"

void
syncsub_checkpoint_create(int64 subscription, int64 checkpoint)
{
	syncsub_sql("INSERT INTO @.syncsub_progress VALUES ($1, $2)", "ii",
				subscription, checkpoint);
}

bool
syncsub_checkpoint_lock(int64 subscription, bool wait,
						SyncsubCheckpoint *progress)
{
	SyncsubResult row = syncsub_sql(wait ? LOCK_ROW : LOCK_ROW " SKIP LOCKED",
									"i", subscription);

	*progress = (SyncsubCheckpoint){DatumGetInt64(row.values[0]),
									DatumGetInt64(row.values[1])};
	if (!row.nulls[3])
	{
		progress->reset_schema = TextDatumGetCString(row.values[2]);
		progress->reset_name = TextDatumGetCString(row.values[3]);
	}
	return row.count > 0;
}

int64
syncsub_checkpoint_take_over(int64 subscription)
{
	return DatumGetInt64(
		syncsub_sql(
			"INSERT INTO @.syncsub_progress AS old VALUES ($1, 0)"
			" ON CONFLICT (subscription) DO UPDATE SET run = old.run + 1"
			" RETURNING run",
			"i", subscription)
			.values[0]);
}

void
syncsub_checkpoint_rewind(int64 subscription, const char *reset_schema,
						  const char *reset_name)
{
	syncsub_sql("UPDATE @.syncsub_progress"
				" SET checkpoint = 0, reset_schema = $2, reset_name = $3,"
				" done = NULL, total = NULL, rate = NULL, problem = NULL"
				" WHERE subscription = $1",
				"iss", subscription, reset_schema, reset_name);
}

void
syncsub_checkpoint_save(int64 subscription, int64 checkpoint, int64 done,
						int64 total, int64 rate)
{
	syncsub_sql("UPDATE @.syncsub_progress SET checkpoint = $2, problem = NULL,"
				" (done, total, rate) = (SELECT $3, $4, $5 WHERE $4 > 0)"
				" WHERE subscription = $1",
				"iiiii", subscription, checkpoint, done, total, rate);
}

void
syncsub_checkpoint_report_problem(int64 subscription, const char *problem)
{
	syncsub_sql(
		"UPDATE @.syncsub_progress SET problem = $2 WHERE subscription ="
		" (SELECT subscription FROM @.syncsub_progress"
		"  WHERE subscription = $1 FOR UPDATE SKIP LOCKED)",
		"is", subscription, problem);
}

int64
syncsub_checkpoint_latest(int64 subscription)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	int64 checkpoint = 0;
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_PROGRESS_BY_SUBSCRIPTION, AccessShareLock,
					   snapshot);
	if (syncsub_scan_find(&scan, subscription))
		checkpoint = DatumGetInt64(
			syncsub_scan_value(&scan, COLUMN_CHECKPOINT));
	syncsub_scan_end(&scan);
	UnregisterSnapshot(snapshot);
	return checkpoint;
}
