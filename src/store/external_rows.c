/*-------------------------------------------------------------------------
 *
 * external_rows.c
 *	  Following rows that are changed through SQL, as in a restore.
 *
 * A publication need not include syncsub_keys, and a dump may be restored in
 * any order.  So a trigger derives an event's keys again when its row arrives.
 * Appends fire no such trigger, and insert the keys themselves.
 *
 * Keys that arrive from outside, by replication or in an old dump, are then
 * redundant, and another trigger skips them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "replication/logicalworker.h"
#include "utils/array.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "event/dcb_query.h"
#include "pg/spi.h"
#include "store/dcb_index.h"
#include "store/external_rows.h"
#include "store/head.h"
#include "store/position.h"
#include "store/restore.h"
#include "store/table_scan.h"
#include "store/untagged.h"
#include "store/writers_lock.h"

/* Returns false if the row is about to fail a NOT NULL constraint. */
static bool
unpack_event(Relation table, HeapTuple row, SyncsubEvent *event)
{
	heap_deform_tuple(row, RelationGetDescr(table), event->values,
					  event->nulls);
	if (event->nulls[EVENT_POSITION] || event->nulls[EVENT_TYPE] ||
		event->nulls[EVENT_TAGS])
		return false;
	if (array_contains_nulls(DatumGetArrayTypeP(event->values[EVENT_TAGS])))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("tags must not contain nulls"));
	return true;
}

/* Adds the event's keys, or else notes that its type has an untagged event. */
static void
derive_from(SyncsubEvent *event)
{
	SyncsubBatch batch = {event, 1};
	SyncsubInsert keys;

	if (!syncsub_in_boundaries(event))
	{
		syncsub_untagged_note(&batch);
		return;
	}

	/* The keys are there already if ON CONFLICT is about to skip the row. */
	syncsub_dcb_index_delete(event);
	syncsub_dcb_index_insert(&keys, &batch);
	syncsub_insert_end(&keys);
	syncsub_insert_close(&keys);
}

void
syncsub_mirror_event(HeapTuple old_row, HeapTuple new_row)
{
	Relation table = syncsub_open(SYNCSUB_EVENTS, RowExclusiveLock);
	SyncsubEvent event;

	if (old_row && unpack_event(table, old_row, &event) &&
		syncsub_in_boundaries(&event))
		syncsub_dcb_index_delete(&event);
	if (new_row && unpack_event(table, new_row, &event))
		derive_from(&event);
	relation_close(table, NoLock);
}

static void
advance_past_column(SyncsubRel sequence, Relation table, HeapTuple row,
					int column)
{
	bool isnull;
	Datum value = heap_getattr(row, column + 1, RelationGetDescr(table),
							   &isnull);

	if (!isnull)
		syncsub_sequence_reach(sequence, DatumGetInt64(value));
}

static bool
is_taken(int64 position)
{
	SyncsubScan scan;
	bool found;

	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   SnapshotSelf);
	found = syncsub_scan_find(&scan, position);
	syncsub_scan_end(&scan);
	return found;
}

bool
syncsub_hold_back_for_row(SyncsubRel table, Relation relation, HeapTuple row,
						  SyncsubEvent *event)
{
	bool from_client = !syncsub_sql_is_running() && !IsLogicalWorker();
	bool is_new;
	int64 position;

	if (from_client && (table == SYNCSUB_SUBSCRIPTIONS ||
						table == SYNCSUB_TIMERS || syncsub_session_runs_dump()))
		syncsub_restore_begin();
	if (table != SYNCSUB_EVENTS)
		return false;

	syncsub_writers_lock_shared();
	heap_deform_tuple(row, RelationGetDescr(relation), event->values,
					  event->nulls);
	if (event->nulls[EVENT_POSITION] || event->nulls[EVENT_TYPE])
		return false;

	/* A row at a position that is taken will fail, or be skipped. */
	position = syncsub_event_position(event);
	is_new = from_client && !syncsub_restore_is_running() &&
			 !is_taken(position);
	if (is_new && syncsub_head_may_have_passed(position))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot insert an event at position %lld",
					   (long long) position),
				errdetail("Subscriptions and consumers may have passed it."),
				errhint("Add events with syncsub_import()."));
	syncsub_head_hold_below(position);
	return is_new;
}

void
syncsub_advance_past_row(SyncsubRel table, Relation relation, HeapTuple row)
{
	if (table == SYNCSUB_EVENTS)
		advance_past_column(SYNCSUB_POSITIONS, relation, row, EVENT_POSITION);
	else if (table == SYNCSUB_SUBSCRIPTIONS)
		advance_past_column(SYNCSUB_SUBSCRIPTION_NUMBERS, relation, row,
							syncsub_column_number(table, "number"));
	else if (table == SYNCSUB_PROGRESS || table == SYNCSUB_PARTITIONS)
	{
		/* A checkpoint can be past the last event, on positions rolled back. */
		advance_past_column(SYNCSUB_POSITIONS, relation, row,
							syncsub_column_number(table, "checkpoint"));
	}
}
