/*-------------------------------------------------------------------------
 *
 * table_insert.c
 *	  Inserting into the extension's tables below the planner, as COPY does.
 *
 * No BEFORE trigger is fired.  A table's shape allows only the extension's own,
 * which repeat for SQL statements what our callers do themselves.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/index_shape.h"
#include "store/btree_leaf.h"
#include "store/table_insert.h"

/* Flush early when rows are large, to keep memory flat. */
#define MAX_BUFFERED_BYTES 65536

/* The executor's state, for what users have added to a table. */
typedef struct Executor
{
	EState *estate;
	ResultRelInfo *target;
	TupleTableSlot *slot;
} Executor;

static void
maintain_index(SyncsubInsert *insert, SyncsubRel index, Oid relid,
			   Relation opened)
{
	insert->maintained = lappend_oid(insert->maintained, relid);
	if (index == SYNCSUB_EVENTS_BY_ID)
		insert->id_indexes = lappend_oid(insert->id_indexes, relid);
	else
		insert->indexes = lappend(insert->indexes, opened);
}

/*
 * REINDEX CONCURRENTLY can put a copy in an index's place at any moment, and
 * other sessions then search the copy for our uncommitted rows.  So a copy must
 * get its entries when the original does, under the caller's short locks.
 */
static void
maintain_if_copy(SyncsubInsert *insert, SyncsubRel table, Oid relid)
{
	Relation opened = index_open(relid, RowExclusiveLock);

	foreach_index(index, table)
	{
		if (opened->rd_index->indisready &&
			syncsub_index_is_copy(index, opened))
		{
			maintain_index(insert, index, relid, opened);
			if (index != SYNCSUB_EVENTS_BY_ID)
				return;
		}
	}
	index_close(opened, NoLock);
	if (!list_member_oid(insert->maintained, relid))
		insert->needs_executor = true;
}

/*
 * Each index is looked up by name only once, because its name can pass to a
 * copy.
 */
static void
open_indexes(SyncsubInsert *insert, SyncsubRel table)
{
	List *all;
	ListCell *cell;

	insert->maintained = insert->indexes = insert->id_indexes = NIL;
	foreach_index(index, table)
	{
		Relation opened = index == SYNCSUB_EVENTS_BY_ID ?
							  NULL :
							  syncsub_open(index, RowExclusiveLock);

		if (opened == NULL)
			syncsub_require_shape(index);
		maintain_index(insert, index,
					   opened ? RelationGetRelid(opened) :
								syncsub_extension()->rels[index],
					   opened);
	}

	all = RelationGetIndexList(insert->table);
	foreach(cell, all)
	{
		if (unlikely(!list_member_oid(insert->maintained, lfirst_oid(cell))))
			maintain_if_copy(insert, table, lfirst_oid(cell));
	}
	list_free(all);

	/* Two writers of one id must meet in the same index first. */
	list_sort(insert->id_indexes, list_oid_cmp);
}

void
syncsub_insert_begin(SyncsubInsert *insert, SyncsubRel table)
{
	Relation rel = syncsub_open(table, RowExclusiveLock);
	TupleConstr *constraints = RelationGetDescr(rel)->constr;
	TriggerDesc *triggers = rel->trigdesc;

	insert->table = rel;
	insert->ascending = table == SYNCSUB_EVENTS;
	insert->skips_nulls = table == SYNCSUB_MISSES;
	insert->count = insert->buffered_bytes = 0;
	insert->nslots = insert->buffered = 0;
	insert->capacity = 1;
	insert->tids = palloc(sizeof(ItemPointerData));
	insert->needs_executor = constraints && constraints->num_check > 0;
	insert->has_triggers = triggers && (triggers->trig_insert_after_row ||
										triggers->trig_insert_after_statement);
	open_indexes(insert, table);
}

void
syncsub_insert_row(SyncsubInsert *insert, Datum *values, bool *nulls)
{
	TupleDesc desc = RelationGetDescr(insert->table);
	HeapTuple tuple = heap_form_tuple(desc, values, nulls);

	for (int i = 0; i < desc->natts; i++)
	{
		if (nulls[i] && TupleDescAttr(desc, i)->attnotnull)
			insert->needs_executor = true;
	}

	/*
	 * Further slots share a copy of the descriptor, which is cheaper than
	 * pinning it.
	 */
	if (insert->buffered == insert->nslots)
	{
		if (insert->nslots > 0)
			desc = insert->nslots == 1 ? CreateTupleDescCopy(desc) :
										 insert->slots[1]->tts_tupleDescriptor;
		insert->slots[insert->nslots++] = MakeSingleTupleTableSlot(
			desc, &TTSOpsHeapTuple);
	}
	ExecStoreHeapTuple(tuple, insert->slots[insert->buffered++], true);
	insert->buffered_bytes += tuple->t_len;
	if (insert->buffered == SYNCSUB_INSERT_BUFFER ||
		insert->buffered_bytes >= MAX_BUFFERED_BYTES)
		syncsub_insert_flush(insert);
}

/*
 * The table's own indexes are B-trees on plain columns.  Those of the misses
 * leave out the rows with a null key.
 */
static void
index_buffered_rows(SyncsubInsert *insert, Relation index)
{
	SyncsubLeaf leaf = {insert->table, index};

	for (int row = 0; row < insert->buffered; row++)
	{
		TupleTableSlot *slot = insert->slots[row];
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS] = {0};

		for (int i = 0; i < index->rd_index->indnatts; i++)
			values[i] = slot_getattr(slot, index->rd_index->indkey.values[i],
									 &nulls[i]);
		if (insert->skips_nulls &&
			memchr(nulls, true, index->rd_index->indnatts) != NULL)
			continue;
		if (insert->ascending && !nulls[0] &&
			syncsub_leaf_add(&leaf, values, &slot->tts_tid))
			continue;
		if (!index_insert(index, values, nulls, &slot->tts_tid, insert->table,
						  UNIQUE_CHECK_PARTIAL, false, NULL))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("index \"%s\" already has the key of a new row",
					   RelationGetRelationName(index)),
				errdetail(
					"The extension's tables or sequences have been changed directly."));
	}
	syncsub_leaf_release(&leaf);
}

void
syncsub_insert_flush(SyncsubInsert *insert)
{
	CommandId command = GetCurrentCommandId(true);
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (insert->buffered == 1)
		table_tuple_insert(insert->table, insert->slots[0], command, 0, NULL);
	else if (insert->buffered > 1)
		table_multi_insert(insert->table, insert->slots, insert->buffered,
						   command, 0, NULL);

	foreach(cell, insert->indexes)
		index_buffered_rows(insert, lfirst(cell));

	if (insert->count + insert->buffered > insert->capacity)
	{
		insert->capacity = 2 * (insert->count + insert->buffered);
		insert->tids = repalloc_huge(insert->tids, sizeof(ItemPointerData) *
													   insert->capacity);
	}
	for (int row = 0; row < insert->buffered; row++)
	{
		insert->tids[insert->count++] = insert->slots[row]->tts_tid;
		ExecClearTuple(insert->slots[row]);
	}
	insert->buffered = 0;
	insert->buffered_bytes = 0;
}

static Executor
start_executor(Relation table)
{
	Executor executor = {.estate = CreateExecutorState(),
						 .target = makeNode(ResultRelInfo)};

	InitResultRelInfo(executor.target, table, 0, NULL, 0);
	executor.slot = table_slot_create(table, &executor.estate->es_tupleTable);
	return executor;
}

static void
fetch_row(Executor *executor, ItemPointer tid)
{
	CHECK_FOR_INTERRUPTS();
	ResetPerTupleExprContext(executor->estate);
	if (!table_tuple_fetch_row_version(executor->target->ri_RelationDesc, tid,
									   SnapshotAny, executor->slot))
		elog(ERROR, "could not fetch a row that was just inserted");
}

static void
end_executor(Executor *executor)
{
	ExecResetTupleTable(executor->estate->es_tupleTable, false);
	ExecCloseResultRelations(executor->estate);
	FreeExecutorState(executor->estate);
}

static void
apply_constraints_and_indexes(SyncsubInsert *insert)
{
	Executor executor = start_executor(insert->table);
	ResultRelInfo *target = executor.target;

	ExecOpenIndices(target, false);
	for (int i = 0; i < target->ri_NumIndices; i++)
	{
		if (list_member_oid(insert->maintained,
							RelationGetRelid(target->ri_IndexRelationDescs[i])))
			target->ri_IndexRelationInfo[i]->ii_ReadyForInserts = false;
	}
	for (int64 row = 0; row < insert->count; row++)
	{
		fetch_row(&executor, &insert->tids[row]);
		ExecConstraints(target, executor.slot, executor.estate);
		list_free(ExecInsertIndexTuples(target, executor.slot, executor.estate,
										false, false, NULL, NIL, false));
	}
	ExecCloseIndices(target);
	end_executor(&executor);
}

void
syncsub_insert_end(SyncsubInsert *insert)
{
	ListCell *cell;

	Assert(insert->buffered == 0);
	if (unlikely(insert->needs_executor))
		apply_constraints_and_indexes(insert);

	for (int i = 0; i < insert->nslots; i++)
		ExecDropSingleTupleTableSlot(insert->slots[i]);
	foreach(cell, insert->indexes)
		relation_close(lfirst(cell), NoLock);
	CommandCounterIncrement();
}

static void
fire_triggers(SyncsubInsert *insert)
{
	Relation table = insert->table;
	Executor executor = start_executor(table);
	TransitionCaptureState *capture;
	AfterTriggerBeginQuery();
	capture = MakeTransitionCaptureState(executor.target->ri_TrigDesc,
										 RelationGetRelid(table), CMD_INSERT);
	for (int64 row = 0; row < insert->count; row++)
	{
		fetch_row(&executor, &insert->tids[row]);
		ExecARInsertTriggers(executor.estate, executor.target, executor.slot,
							 NIL, capture);
	}
	ExecASInsertTriggers(executor.estate, executor.target, capture);
	AfterTriggerEndQuery(executor.estate);
	end_executor(&executor);
}

void
syncsub_insert_close(SyncsubInsert *insert)
{
	if (unlikely(insert->has_triggers))
		fire_triggers(insert);
	relation_close(insert->table, NoLock);
}

void
syncsub_insert_one(SyncsubRel table, Datum *values, bool *nulls)
{
	SyncsubInsert insert;

	syncsub_insert_begin(&insert, table);
	syncsub_insert_row(&insert, values, nulls);
	syncsub_insert_flush(&insert);
	syncsub_insert_end(&insert);
	syncsub_insert_close(&insert);
}

void
syncsub_row_was_deleted(Relation table, ItemPointer tid)
{
	Executor executor;

	if (likely(!table->trigdesc || !table->trigdesc->trig_delete_after_row))
		return;
	executor = start_executor(table);
	AfterTriggerBeginQuery();
	ExecARDeleteTriggers(
		executor.estate, executor.target, tid, NULL,
		MakeTransitionCaptureState(executor.target->ri_TrigDesc,
								   RelationGetRelid(table), CMD_DELETE),
		false);
	AfterTriggerEndQuery(executor.estate);
	end_executor(&executor);
}
