/*-------------------------------------------------------------------------
 *
 * table_scan.c
 *	  Scanning the extension's indexes below the planner.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "storage/smgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "store/table_scan.h"

SnapshotData syncsub_snapshot_kinds[4];

ScanKeyData
syncsub_key_text(AttrNumber column, Datum value)
{
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_TEXTEQ, value);
	return key;
}

ScanKeyData
syncsub_key_int(AttrNumber column, StrategyNumber strategy, int64 value)
{
	static const RegProcedure operators[] = {
		[BTLessStrategyNumber] = F_INT8LT,
		[BTLessEqualStrategyNumber] = F_INT8LE,
		[BTEqualStrategyNumber] = F_INT8EQ,
		[BTGreaterEqualStrategyNumber] = F_INT8GE,
		[BTGreaterStrategyNumber] = F_INT8GT,
	};
	ScanKeyData key;

	ScanKeyInit(&key, column, strategy, operators[strategy],
				Int64GetDatum(value));
	return key;
}

/* Returns the transaction that last wrote the relation's row in pg_class. */
static TransactionId
changed_by(Relation relation)
{
	HeapTuple tuple = SearchSysCache1(
		RELOID, ObjectIdGetDatum(RelationGetRelid(relation)));
	TransactionId xid;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u",
			 RelationGetRelid(relation));
	xid = HeapTupleHeaderGetXmin(tuple->t_data);
	ReleaseSysCache(tuple);
	return xid;
}

/* A rewrite changes the table and its indexes in one transaction. */
static bool
is_rewritten_since(const SyncsubScan *scan, Snapshot snapshot)
{
	TransactionId xid = changed_by(scan->table);

	return XidInMVCCSnapshot(xid, snapshot) &&
		   !TransactionIdIsCurrentTransactionId(xid) &&
		   xid == changed_by(scan->index);
}

static void
choose_snapshot(SyncsubScan *scan, Snapshot wanted)
{
	scan->tests_by_hand = wanted == SYNCSUB_CHECKPOINT_SNAPSHOT &&
						  IsolationIsSerializable();
	if (wanted == SYNCSUB_CHECKPOINT_SNAPSHOT)
		wanted = SYNCSUB_LATEST_SNAPSHOT;
	if (wanted == SYNCSUB_STATEMENT_SNAPSHOT)
		wanted = !IsInParallelMode() &&
						 is_rewritten_since(scan, GetActiveSnapshot()) ?
					 SYNCSUB_TRANSACTION_SNAPSHOT :
					 GetActiveSnapshot();
	scan->owns_snapshot = wanted == SYNCSUB_TRANSACTION_SNAPSHOT ||
						  wanted == SYNCSUB_LATEST_SNAPSHOT;
	if (scan->owns_snapshot)
		wanted = RegisterSnapshot(wanted == SYNCSUB_LATEST_SNAPSHOT ?
									  GetLatestSnapshot() :
									  GetTransactionSnapshot());
	scan->snapshot = wanted ? wanted : &scan->dirty;
}

void
syncsub_scan_begin(SyncsubScan *scan, SyncsubRel index, LOCKMODE mode,
				   Snapshot snapshot)
{
	/*
	 * With the locks held already, we would not learn of a new type definition.
	 */
	AcceptInvalidationMessages();
	InitDirtySnapshot(scan->dirty);
	scan->table = syncsub_open(syncsub_table_of(index), mode);
	scan->index = syncsub_open(index, mode);
	scan->slot = table_slot_create(scan->table, NULL);
	choose_snapshot(scan, snapshot);
	scan->desc = NULL;
	scan->index_only = false;
	scan->fetch = NULL;
}

void
syncsub_scan_seek(SyncsubScan *scan, ScanKey keys, int nkeys)
{
	if (scan->desc == NULL)
		scan->desc = index_beginscan(
			scan->table, scan->index,
			scan->tests_by_hand ? SnapshotAny : scan->snapshot, NULL, nkeys, 0);
	scan->desc->xs_want_itup = scan->index_only;
	index_rescan(scan->desc, keys, nkeys, NULL, 0);
}

bool
syncsub_scan_next(SyncsubScan *scan, ScanDirection direction)
{
	do
	{
		CHECK_FOR_INTERRUPTS();
		if (!index_getnext_slot(scan->desc, direction, scan->slot))
			return false;
	} while (scan->tests_by_hand &&
			 !table_tuple_satisfies_snapshot(scan->table, scan->slot,
											 scan->snapshot));
	return true;
}

void
syncsub_scan_end_and_unlock(SyncsubScan *scan, LOCKMODE mode)
{
	if (scan->desc)
		index_endscan(scan->desc);
	if (scan->fetch)
		table_index_fetch_end(scan->fetch);
	ExecDropSingleTupleTableSlot(scan->slot);
	if (scan->owns_snapshot)
		UnregisterSnapshot(scan->snapshot);
	relation_close(scan->index, mode);
	relation_close(scan->table, mode);
}

void
syncsub_scan_end(SyncsubScan *scan)
{
	syncsub_scan_end_and_unlock(scan, NoLock);
}

bool
syncsub_scan_find(SyncsubScan *scan, int64 key)
{
	ScanKeyData condition = syncsub_key_int(1, BTEqualStrategyNumber, key);

	syncsub_scan_seek(scan, &condition, 1);
	return syncsub_scan_next(scan, ForwardScanDirection);
}

int64
syncsub_scan_place(const SyncsubScan *scan)
{
	return itemptr_encode(&scan->slot->tts_tid);
}

/*
 * The table may have been truncated or rewritten since a place was noted.  That
 * also resets its cached size, which the free space map trusts in the same way.
 */
static bool
decode_place(SyncsubScan *scan, int64 place, ItemPointer tid)
{
	BlockNumber known =
		RelationGetSmgr(scan->table)->smgr_cached_nblocks[MAIN_FORKNUM];
	BlockNumber block;

	itemptr_decode(tid, place);
	block = ItemPointerGetBlockNumber(tid);
	return (BlockNumberIsValid(known) && block < known) ||
		   block < RelationGetNumberOfBlocks(scan->table);
}

bool
syncsub_scan_go_to(SyncsubScan *scan, int64 place)
{
	ItemPointerData tid;

	return decode_place(scan, place, &tid) &&
		   table_tuple_fetch_row_version(scan->table, &tid, SnapshotAny,
										 scan->slot) &&
		   table_tuple_satisfies_snapshot(scan->table, scan->slot,
										  scan->snapshot);
}

bool
syncsub_scan_find_at(SyncsubScan *scan, int64 key, int64 place)
{
	ItemPointerData tid;
	bool call_again = false;

	/* This keeps the page pinned for the next row. */
	if (scan->fetch == NULL)
		scan->fetch = table_index_fetch_begin(scan->table);
	if (decode_place(scan, place, &tid) &&
		table_index_fetch_tuple(scan->fetch, &tid, scan->snapshot, scan->slot,
								&call_again, NULL) &&
		syncsub_scan_int(scan, 0) == key)
		return true;
	return syncsub_scan_find(scan, key);
}

bool
syncsub_scan_next_entry(SyncsubScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	return index_getnext_tid(scan->desc, ForwardScanDirection) != NULL;
}

Datum
syncsub_scan_entry_value(SyncsubScan *scan, AttrNumber column)
{
	bool isnull;

	return index_getattr(scan->desc->xs_itup, column, scan->desc->xs_itupdesc,
						 &isnull);
}

Datum
syncsub_scan_value(SyncsubScan *scan, int column)
{
	bool isnull;

	return slot_getattr(scan->slot, column + 1, &isnull);
}

int64
syncsub_scan_int(SyncsubScan *scan, int column)
{
	return DatumGetInt64(syncsub_scan_value(scan, column));
}

TransactionId
syncsub_scan_open_writer(const SyncsubScan *scan)
{
	return TransactionIdIsValid(scan->dirty.xmin) ? scan->dirty.xmin :
													scan->dirty.xmax;
}

bool
syncsub_scan_is_ours(SyncsubScan *scan)
{
	HeapTuple row = ExecFetchSlotHeapTuple(scan->slot, false, NULL);

	return TransactionIdIsCurrentTransactionId(
		HeapTupleHeaderGetXmin(row->t_data));
}

bool
syncsub_scan_is_busy(SyncsubScan *scan)
{
	HeapTupleHeader row =
		ExecFetchSlotHeapTuple(scan->slot, false, NULL)->t_data;
	TransactionId xid = HeapTupleHeaderGetRawXmax(row);

	return (row->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI)) == 0 &&
		   TransactionIdIsNormal(xid) &&
		   !TransactionIdIsCurrentTransactionId(xid) &&
		   TransactionIdIsInProgress(xid);
}

TransactionId
syncsub_scan_open_inserter(SyncsubScan *scan)
{
	HeapTuple row = ExecFetchSlotHeapTuple(scan->slot, false, NULL);

	return row->t_data->t_infomask & HEAP_UPDATED ? InvalidTransactionId :
													scan->dirty.xmin;
}

bool
syncsub_scan_find_unseen(SyncsubScan *scan, Snapshot snapshot)
{
	Buffer map = InvalidBuffer;
	bool found = false;
	ItemPointer tid;

	/*
	 * Every snapshot sees a page that is all visible, so those need not be
	 * read.
	 */
	while (!found &&
		   (tid = index_getnext_tid(scan->desc, ForwardScanDirection)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		found = !VM_ALL_VISIBLE(scan->table, ItemPointerGetBlockNumber(tid),
								&map) &&
				index_fetch_heap(scan->desc, scan->slot) &&
				!table_tuple_satisfies_snapshot(scan->table, scan->slot,
												snapshot);
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return found;
}

bool
syncsub_scan_in_snapshot(SyncsubScan *scan)
{
	bool visible;

	PushActiveSnapshot(GetTransactionSnapshot());
	visible = table_tuple_satisfies_snapshot(scan->table, scan->slot,
											 GetActiveSnapshot());
	PopActiveSnapshot();
	return visible;
}

void
syncsub_refuse_snapshot(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to concurrent update"),
			errdetail_internal("%s", detail),
			errhint("Run the transaction again."));
}

/*
 * Visibility is tested by hand, as a scan with the snapshot would take a
 * predicate lock, and a change could then fail a SERIALIZABLE writer.  For a
 * table that is no catalog, the catalog snapshot is always a new one.
 */
void
syncsub_read_for_cache(Relation table,
					   void (*take)(TupleTableSlot *row, void *arg), void *arg)
{
	Snapshot snapshot = RegisterSnapshot(
		GetCatalogSnapshot(RelationGetRelid(table)));
	TableScanDesc scan = table_beginscan(table, SnapshotAny, 0, NULL);
	TupleTableSlot *slot = table_slot_create(table, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		if (table_tuple_satisfies_snapshot(table, slot, snapshot))
			take(slot, arg);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
}
