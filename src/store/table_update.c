/*-------------------------------------------------------------------------
 *
 * table_update.c
 *	  Locking and updating a row of the extension's tables below the planner.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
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

/* Is there a constraint or a trigger to be run? */
static bool
needs_executor(Relation table, const bool *nulls)
{
	TupleDesc desc = RelationGetDescr(table);

	for (int i = 0; i < desc->natts; i++)
	{
		if (nulls[i] && TupleDescAttr(desc, i)->attnotnull)
			return true;
	}
	return (desc->constr && desc->constr->num_check > 0) ||
		   (table->trigdesc && table->trigdesc->trig_update_after_row);
}

static ResultRelInfo *
start_executor(SyncsubScan *scan, EState **estate)
{
	ResultRelInfo *target = makeNode(ResultRelInfo);

	*estate = CreateExecutorState();
	(*estate)->es_snapshot = scan->snapshot;
	(*estate)->es_output_cid = GetCurrentCommandId(true);
	InitResultRelInfo(target, scan->table, 0, NULL, 0);
	ExecOpenIndices(target, false);
	return target;
}

static void
end_executor(ResultRelInfo *target, EState *estate)
{
	ExecCloseIndices(target);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseResultRelations(estate);
	FreeExecutorState(estate);
}

static void
update_with_executor(SyncsubScan *scan, TupleTableSlot *row)
{
	EState *estate;
	ResultRelInfo *target = start_executor(scan, &estate);
	EPQState recheck;

	EvalPlanQualInit(&recheck, estate, NULL, NIL, -1, NIL);
	AfterTriggerBeginQuery();
	ExecSimpleRelationUpdate(target, estate, &recheck, scan->slot, row);
	AfterTriggerEndQuery(estate);
	EvalPlanQualEnd(&recheck);
	end_executor(target, estate);
}

/*
 * As in table_insert.c, no BEFORE trigger needs to be fired.  Most updates make
 * no index entry either.
 */
static void
update_directly(SyncsubScan *scan, TupleTableSlot *row)
{
	TU_UpdateIndexes indexes;
	ResultRelInfo *target;
	EState *estate;

	CheckCmdReplicaIdentity(scan->table, CMD_UPDATE);
	simple_table_tuple_update(scan->table, &scan->slot->tts_tid, row,
							  scan->snapshot, &indexes);
	if (indexes == TU_None)
		return;
	target = start_executor(scan, &estate);
	list_free(ExecInsertIndexTuples(target, row, estate, true, false, NULL, NIL,
									indexes == TU_Summarizing));
	end_executor(target, estate);
}

void
syncsub_row_update(SyncsubScan *scan, const Datum *values, const bool *nulls)
{
	TupleDesc desc = RelationGetDescr(scan->table);
	TupleTableSlot *row = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);

	ExecStoreHeapTuple(heap_form_tuple(desc, unconstify(Datum *, values),
									   unconstify(bool *, nulls)),
					   row, true);
	if (unlikely(needs_executor(scan->table, nulls)))
		update_with_executor(scan, row);
	else
		update_directly(scan, row);
	ExecDropSingleTupleTableSlot(row);
	CommandCounterIncrement();
}
