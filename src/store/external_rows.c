/*-------------------------------------------------------------------------
 *
 * external_rows.c
 *	  Following rows that come in through SQL: restores, replication, erasure.
 *
 * Logical replication carries no sequences, a publication need not include
 * syncsub_keys, and a dump may be restored in any order.  So whatever derives
 * from a row is derived again, by a trigger, when the row arrives.  Appends go
 * below these triggers, and do the same work themselves.
 *
 * Keys that arrive from outside are then redundant, and are dropped.  They are
 * dumped all the same, for a restore that disables the triggers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "store/dcb_index.h"
#include "store/external_rows.h"
#include "store/position.h"
#include "event/dcb_query.h"

static int64
column_value(Relation table, HeapTuple row, const char *name)
{
	bool isnull;
	Datum value = SPI_getbinval(row, RelationGetDescr(table),
								SPI_fnumber(RelationGetDescr(table), name),
								&isnull);

	return isnull ? 0 : DatumGetInt64(value);
}

/* False if the row has no keys, or is about to fail a NOT NULL constraint. */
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
	return syncsub_in_boundaries(event);
}

static void
follow_event(Relation table, HeapTuple old, HeapTuple new)
{
	SyncsubEvent event;
	SyncsubInsert keys;

	/* This checks the columns. */
	relation_close(syncsub_open(SYNCSUB_EVENTS, AccessShareLock), NoLock);

	if (old && unpack_event(table, old, &event))
		syncsub_dcb_index_delete(&event);
	if (new == NULL)
		return;
	syncsub_sequence_reach(SYNCSUB_POSITIONS,
						   column_value(table, new, "global_position"));
	if (unpack_event(table, new, &event))
	{
		/* They are there already if ON CONFLICT is about to skip the row. */
		syncsub_dcb_index_delete(&event);
		syncsub_dcb_index_insert(&keys, &(SyncsubBatch){&event, 1});
		syncsub_insert_end(&keys);
		syncsub_insert_close(&keys);
	}
}

void
syncsub_require_mirror(void)
{
	Relation events = syncsub_open(SYNCSUB_EVENTS, RowExclusiveLock);
	bool fires = false;

	for (int i = 0; events->trigdesc && i < events->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &events->trigdesc->triggers[i];

		fires |= strcmp(trigger->tgname, "syncsub_mirror") == 0 &&
				 trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
	}
	if (!fires)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"trigger \"syncsub_mirror\" on \"syncsub_events\" is disabled"),
			errhint("Enable it with ALTER TABLE ... ENABLE ALWAYS TRIGGER."));
	relation_close(events, NoLock);
}

/* A BEFORE row trigger on each table that something derives from. */
PG_FUNCTION_INFO_V1(syncsub_mirror);
Datum
syncsub_mirror(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	const Oid *rels = syncsub_extension()->rels;
	Relation table;
	HeapTuple old;
	HeapTuple new;

	if (CALLED_AS_TRIGGER(fcinfo) &&
		TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event) &&
		RelationGetRelid(trigger->tg_relation) == rels[SYNCSUB_EVENTS])
	{
		syncsub_dcb_index_delete_all();
		return PointerGetDatum(NULL);
	}
	if (!CALLED_AS_TRIGGER(fcinfo) ||
		!TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		!TRIGGER_FIRED_BEFORE(trigger->tg_event))
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("syncsub_mirror() must be called as a BEFORE row trigger"));
	table = trigger->tg_relation;
	old = TRIGGER_FIRED_BY_INSERT(trigger->tg_event) ? NULL :
													   trigger->tg_trigtuple;
	new = TRIGGER_FIRED_BY_INSERT(trigger->tg_event) ? trigger->tg_trigtuple :
													   trigger->tg_newtuple;

	if (RelationGetRelid(table) == rels[SYNCSUB_KEYS])
		return PointerGetDatum(NULL);
	if (RelationGetRelid(table) == rels[SYNCSUB_EVENTS])
		follow_event(table, old, new);
	else if (RelationGetRelid(table) == rels[SYNCSUB_SUBSCRIPTIONS])
	{
		CacheInvalidateRelcache(table);
		if (new)
			syncsub_sequence_reach(SYNCSUB_SUBSCRIPTION_NUMBERS,
								   column_value(table, new, "number"));
	}
	else if (RelationGetRelid(table) == rels[SYNCSUB_PROGRESS] && new)
	{
		/* A checkpoint can be past the last event, on positions rolled back. */
		syncsub_sequence_reach(SYNCSUB_POSITIONS,
							   column_value(table, new, "checkpoint"));
	}
	return PointerGetDatum(new ? new : old);
}
