/*-------------------------------------------------------------------------
 *
 * table_update.c
 *	  Locking and updating a row of the extension's tables below the planner.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "store/table_update.h"

SyncsubRowLock
syncsub_row_lock(SyncsubScan *scan, bool wait)
{
	ItemPointerData tid = scan->slot->tts_tid;
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(
		scan->table, &tid, scan->snapshot, scan->slot,
		GetCurrentCommandId(true), LockTupleExclusive,
		wait ? LockWaitBlock : LockWaitSkip, 0, &failure);

	if (result == TM_Ok)
		return SYNCSUB_ROW_LOCKED;
	return result == TM_Updated || result == TM_Deleted ? SYNCSUB_ROW_CHANGED :
														  SYNCSUB_ROW_BUSY;
}

void
syncsub_row_update(SyncsubScan *scan, const Datum *values, const bool *nulls)
{
	EState *estate = CreateExecutorState();
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleDesc desc = RelationGetDescr(scan->table);
	TupleTableSlot *row = ExecAllocTableSlot(&estate->es_tupleTable, desc,
											 &TTSOpsVirtual);
	EPQState recheck;

	memcpy(row->tts_values, values, sizeof(Datum) * desc->natts);
	memcpy(row->tts_isnull, nulls, sizeof(bool) * desc->natts);
	ExecStoreVirtualTuple(row);
	estate->es_snapshot = scan->snapshot;
	estate->es_output_cid = GetCurrentCommandId(true);
	InitResultRelInfo(target, scan->table, 0, NULL, 0);
	ExecOpenIndices(target, false);
	EvalPlanQualInit(&recheck, estate, NULL, NIL, -1, NIL);

	AfterTriggerBeginQuery();
	ExecSimpleRelationUpdate(target, estate, &recheck, scan->slot, row);
	AfterTriggerEndQuery(estate);

	EvalPlanQualEnd(&recheck);
	ExecCloseIndices(target);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseResultRelations(estate);
	FreeExecutorState(estate);
	CommandCounterIncrement();
}
