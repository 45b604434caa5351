/*-------------------------------------------------------------------------
 *
 * triggers.c
 *	  The trigger functions, which follow changes that are made through SQL.
 *
 * Restores, logical replication and erasure change the tables with ordinary
 * statements.  Each trigger does one thing that such a change makes necessary.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "fmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "pg/spi.h"
#include "pool/request.h"
#include "store/dcb_index.h"
#include "store/external_rows.h"
#include "store/protect.h"
#include "subscription/subscription.h"
#include "write/write.h"

/*
 * What a row trigger was fired for.  An INSERT has no old row, a DELETE no new
 * one.
 */
typedef struct RowChange
{
	SyncsubRel table;
	Relation relation;
	HeapTuple old_row;
	HeapTuple new_row;
} RowChange;

static void
require_protocol(FunctionCallInfo fcinfo, bool followed)
{
	if (!followed)
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg(
				"%s() must be called by the trigger that the extension created for it",
				get_func_name(fcinfo->flinfo->fn_oid)));
}

/*
 * Raises unless this is a BEFORE row trigger on one of the extension's tables.
 */
static RowChange
unpack_row_change(FunctionCallInfo fcinfo)
{
	const Oid *rels = syncsub_extension()->rels;
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	RowChange change = {0};

	require_protocol(fcinfo, CALLED_AS_TRIGGER(fcinfo) &&
								 TRIGGER_FIRED_FOR_ROW(trigger->tg_event) &&
								 TRIGGER_FIRED_BEFORE(trigger->tg_event));
	change.relation = trigger->tg_relation;
	while (change.table < SYNCSUB_NRELS &&
		   rels[change.table] != RelationGetRelid(change.relation))
		change.table++;
	require_protocol(fcinfo, change.table < SYNCSUB_NRELS);
	syncsub_require_shape(change.table);

	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		change.new_row = trigger->tg_trigtuple;
	else
	{
		change.old_row = trigger->tg_trigtuple;
		change.new_row = trigger->tg_newtuple;
	}
	return change;
}

/* Returns what lets the statement go on with the row. */
static Datum
proceed(RowChange change)
{
	return PointerGetDatum(change.new_row ? change.new_row : change.old_row);
}

PG_FUNCTION_INFO_V1(syncsub_mirror);
Datum
syncsub_mirror(PG_FUNCTION_ARGS)
{
	RowChange change = unpack_row_change(fcinfo);

	require_protocol(fcinfo, change.table == SYNCSUB_EVENTS);
	syncsub_mirror_event(change.old_row, change.new_row);
	return proceed(change);
}

PG_FUNCTION_INFO_V1(syncsub_mirror_truncate);
Datum
syncsub_mirror_truncate(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	require_protocol(fcinfo, CALLED_AS_TRIGGER(fcinfo) &&
								 TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event) &&
								 RelationGetRelid(trigger->tg_relation) ==
									 syncsub_extension()->rels[SYNCSUB_EVENTS]);
	syncsub_dcb_index_delete_all();
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(syncsub_skip);
Datum
syncsub_skip(PG_FUNCTION_ARGS)
{
	(void) unpack_row_change(fcinfo);
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(syncsub_advance);
Datum
syncsub_advance(PG_FUNCTION_ARGS)
{
	RowChange change = unpack_row_change(fcinfo);
	bool is_new_event = false;
	SyncsubEvent event;

	/* The head must be held back before the sequence moves. */
	if (change.new_row && change.old_row == NULL)
		is_new_event = syncsub_hold_back_for_row(change.table, change.relation,
												 change.new_row, &event);
	if (change.new_row)
		syncsub_advance_past_row(change.table, change.relation, change.new_row);
	if (is_new_event)
		syncsub_write_count_as_import(&event);
	if (change.table == SYNCSUB_TIMERS && !syncsub_sql_is_running())
		syncsub_worker_request();
	return proceed(change);
}

PG_FUNCTION_INFO_V1(syncsub_invalidate);
Datum
syncsub_invalidate(PG_FUNCTION_ARGS)
{
	RowChange change = unpack_row_change(fcinfo);

	CacheInvalidateRelcache(change.relation);

	/* What filters have made of events depends on the types. */
	if (change.table == SYNCSUB_TYPES)
		CacheInvalidateRelcacheByRelid(
			syncsub_extension()->rels[SYNCSUB_SUBSCRIPTIONS]);
	if (change.table == SYNCSUB_SUBSCRIPTIONS && change.old_row)
		syncsub_subscription_note_change(change.relation, change.old_row);
	return proceed(change);
}

PG_FUNCTION_INFO_V1(syncsub_protect);
Datum
syncsub_protect(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	require_protocol(fcinfo,
					 CALLED_AS_TRIGGER(fcinfo) &&
						 TRIGGER_FIRED_FOR_STATEMENT(trigger->tg_event));
	syncsub_protect_table(trigger->tg_relation);
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(syncsub_protect_definition);
Datum
syncsub_protect_definition(PG_FUNCTION_ARGS)
{
	RowChange change = unpack_row_change(fcinfo);

	require_protocol(fcinfo, change.table == SYNCSUB_SUBSCRIPTIONS &&
								 change.old_row && change.new_row);
	syncsub_protect_subscription(change.relation, change.old_row,
								 change.new_row);
	return proceed(change);
}
