/*-------------------------------------------------------------------------
 *
 * table_scan.h
 *	  Scanning the extension's indexes below the planner.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_TABLE_SCAN_H
#define SYNCSUB_STORE_TABLE_SCAN_H

#include "access/genam.h"
#include "executor/tuptable.h"
#include "utils/snapshot.h"

#include "event/event.h"
#include "pg/extension.h"

typedef struct SyncsubScan
{
	TupleTableSlot *slot; /* the current row */

	Relation table;
	Relation index;
	Snapshot snapshot;
	bool index_only; /* set it before the first seek, to read entries */

	/* Private. */
	IndexScanDesc desc;
	SnapshotData dirty;
	bool owns_snapshot;
	bool tests_by_hand; /* the index scan finds all versions */
	struct IndexFetchTableData *fetch;
} SyncsubScan;

/*
 * Each of these stands for a snapshot that the scan takes once it has its
 * locks.  An earlier one would miss the rows that pg_repack copies while we
 * wait.
 */
extern SnapshotData syncsub_snapshot_kinds[4];

#define SYNCSUB_TRANSACTION_SNAPSHOT (&syncsub_snapshot_kinds[0])
#define SYNCSUB_LATEST_SNAPSHOT (&syncsub_snapshot_kinds[1])

/*
 * This is the calling statement's, unless the table has been rewritten since.
 */
#define SYNCSUB_STATEMENT_SNAPSHOT (&syncsub_snapshot_kinds[2])

/*
 * This is the latest, but takes no predicate locks.  Reading each other's
 * checkpoints would fail SERIALIZABLE consumers.
 */
#define SYNCSUB_CHECKPOINT_SNAPSHOT (&syncsub_snapshot_kinds[3])

/* These make a condition on an index's column, which is counted from 1. */
extern ScanKeyData syncsub_key_text(AttrNumber column, Datum value);
extern ScanKeyData syncsub_key_int(AttrNumber column, StrategyNumber strategy,
								   int64 value);

/*
 * With a NULL snapshot the scan is dirty: it finds all rows that are or may
 * become live, whatever the transaction's snapshot.  The locks are kept.
 */
extern void syncsub_scan_begin(SyncsubScan *scan, SyncsubRel index,
							   LOCKMODE mode, Snapshot snapshot);

/* Starts, or starts again with the same number of keys. */
extern void syncsub_scan_seek(SyncsubScan *scan, ScanKey keys, int nkeys);
extern bool syncsub_scan_next(SyncsubScan *scan, ScanDirection direction);
extern void syncsub_scan_end(SyncsubScan *scan);
extern void syncsub_scan_end_and_unlock(SyncsubScan *scan, LOCKMODE mode);

/* Goes to the row with this key, in an index on one bigint. */
extern bool syncsub_scan_find(SyncsubScan *scan, int64 key);

/* Tells where the current row is stored. */
extern int64 syncsub_scan_place(const SyncsubScan *scan);

/*
 * Goes to whatever row is in a place now, if the snapshot sees it.  This takes
 * no predicate lock.
 */
extern bool syncsub_scan_go_to(SyncsubScan *scan, int64 place);

/*
 * Finds a row by its first column as above, but much faster if it is still in
 * that place.
 */
extern bool syncsub_scan_find_at(SyncsubScan *scan, int64 key, int64 place);

/* Goes to the next entry, live or not, without looking at the table. */
extern bool syncsub_scan_next_entry(SyncsubScan *scan);
extern Datum syncsub_scan_entry_value(SyncsubScan *scan, AttrNumber column);

/*
 * These return a column of the current row, counted from 0, that is not null.
 */
extern Datum syncsub_scan_value(SyncsubScan *scan, int column);
extern int64 syncsub_scan_int(SyncsubScan *scan, int column);

/* In a dirty scan, returns any other transaction that is changing the row. */
extern TransactionId syncsub_scan_open_writer(const SyncsubScan *scan);

/* Does the same for one that is inserting the row, rather than updating it. */
extern TransactionId syncsub_scan_open_inserter(SyncsubScan *scan);

/* Tells whether the current transaction has written the row. */
extern bool syncsub_scan_is_ours(SyncsubScan *scan);

/* Goes forward to the next row that another snapshot does not see. */
extern bool syncsub_scan_find_unseen(SyncsubScan *scan, Snapshot snapshot);

/* Can the transaction's snapshot see the row? */
extern bool syncsub_scan_in_snapshot(SyncsubScan *scan);

/* Raises 40001: what the call depends on has changed since the snapshot. */
extern void syncsub_refuse_snapshot(const char *detail);

/*
 * Tells whether another transaction, which is still open, has changed or locked
 * the row.
 */
extern bool syncsub_scan_is_busy(SyncsubScan *scan);

/*
 * Calls the function for each row as last committed, with this transaction's
 * own changes.  This works in a parallel query too.
 */
extern void syncsub_read_for_cache(Relation table,
								   void (*take)(TupleTableSlot *row, void *arg),
								   void *arg);

#endif /* SYNCSUB_STORE_TABLE_SCAN_H */
