/*-------------------------------------------------------------------------
 *
 * idempotency.c
 *	  Keeping (source, id) unique, and telling a retry from a reuse.
 *
 * Only ids that callers gave are in the unique index.  A caller can also give
 * an id that was generated for another event; that is found by its position.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "event/cloudevent.h"
#include "event/id.h"
#include "pg/contract.h"
#include "store/idempotency.h"
#include "store/position.h"
#include "store/reader.h"
#include "store/table_scan.h"

typedef struct Lookup
{
	SyncsubScan by_id;
	SyncsubScan by_position;
	int64 last_position;
} Lookup;

static void
refuse_id(const SyncsubBatch *batch, int index, const char *detail)
{
	const SyncsubEvent *event = &batch->events[index];

	ereport(
		ERROR, errcode(ERRCODE_SYNCSUB_ID_USED),
		errmsg("id \"%s\" from source \"%s\" in event %d of %d is already used",
			   TextDatumGetCString(event->values[EVENT_ID]),
			   TextDatumGetCString(event->values[EVENT_SOURCE]), index + 1,
			   batch->count),
		errdetail_internal("%s", detail));
}

static void
begin_lookup(Lookup *lookup)
{
	lookup->last_position = syncsub_position_last();
	syncsub_scan_begin(&lookup->by_id, SYNCSUB_EVENTS_BY_ID, RowExclusiveLock,
					   NULL);
	syncsub_scan_begin(&lookup->by_position, SYNCSUB_EVENTS_BY_POSITION,
					   RowExclusiveLock, NULL);
}

static void
end_lookup(Lookup *lookup)
{
	syncsub_scan_end(&lookup->by_id);
	syncsub_scan_end(&lookup->by_position);
}

/* Returns the scan that stands on the event with the same id, or NULL. */
static SyncsubScan *
find_original(Lookup *lookup, const SyncsubEvent *event)
{
	Datum id = event->values[EVENT_ID];
	bool any_source = event->nulls[EVENT_SOURCE];
	Datum source = any_source ? 0 : event->values[EVENT_SOURCE];
	ScanKeyData keys[] = {syncsub_key_text(1, id), syncsub_key_text(2, source)};
	SyncsubScan *scan = &lookup->by_id;

	syncsub_scan_seek(scan, keys, any_source ? 1 : 2);
	if (syncsub_scan_next(scan, ForwardScanDirection))
		return scan;

	scan = &lookup->by_position;
	for (int64 position = syncsub_id_position(DatumGetTextPP(id));
		 position >= 0 && position <= lookup->last_position;
		 position += SYNCSUB_ID_POSITION_RANGE)
	{
		if (syncsub_scan_find(scan, position) &&
			syncsub_text_equal(id, syncsub_scan_value(scan, EVENT_ID)) &&
			(any_source || syncsub_text_equal(
							   source, syncsub_scan_value(scan, EVENT_SOURCE))))
			return scan;
	}
	return NULL;
}

static bool
same_value(const SyncsubEvent *event, SyncsubScan *original,
		   SyncsubColumn column, PGFunction equal)
{
	bool isnull;
	Datum stored = slot_getattr(original->slot, (int) column + 1, &isnull);

	if (isnull || event->nulls[column])
		return isnull == event->nulls[column];
	return DatumGetBool(DirectFunctionCall2Coll(equal, C_COLLATION_OID,
												event->values[column], stored));
}

/* A CloudEvent's binary data is kept in the metadata. */
static bool
same_binary_data(const SyncsubEvent *event, SyncsubScan *original)
{
	bool isnull;
	Datum metadata = slot_getattr(original->slot, EVENT_METADATA + 1, &isnull);
	Datum stored = isnull ? 0 : syncsub_cloudevent_binary_data(metadata);
	Datum given = event->nulls[EVENT_METADATA] ?
					  0 :
					  syncsub_cloudevent_binary_data(
						  event->values[EVENT_METADATA]);

	return stored && given ? syncsub_text_equal(stored, given) :
							 stored == given;
}

/* Tags are a set: their order, and repeats, mean nothing. */
static bool
same_tags(Datum a, Datum b)
{
	return DatumGetBool(
			   OidFunctionCall2Coll(F_ARRAYCONTAINS, C_COLLATION_OID, a, b)) &&
		   DatumGetBool(
			   OidFunctionCall2Coll(F_ARRAYCONTAINED, C_COLLATION_OID, a, b));
}

/*
 * Returns NULL if the event repeats the original, and otherwise why it does
 * not.
 */
static const char *
find_difference(const SyncsubEvent *event, SyncsubScan *original,
				int64 previous)
{
	if (!same_value(event, original, EVENT_STREAM, texteq))
		return "An event in another stream has it.";
	if (!same_value(event, original, EVENT_TYPE, texteq))
		return "An event of another type has it.";
	if (!same_value(event, original, EVENT_DATA, jsonb_eq) ||
		!same_binary_data(event, original))
		return "An event with other data has it.";
	if (!same_tags(event->values[EVENT_TAGS],
				   syncsub_scan_value(original, EVENT_TAGS)))
		return "An event with other tags has it.";
	if (syncsub_scan_int(original, EVENT_POSITION) <= previous)
		return "The events of this call are stored in another order.";
	return NULL;
}

static bool
is_unseen(SyncsubScan *original)
{
	return IsolationUsesXactSnapshot() && !syncsub_scan_in_snapshot(original);
}

static void
refuse_unseen(void)
{
	syncsub_refuse_snapshot(
		"These events have been stored since this transaction's snapshot.");
}

static void
note_original(SyncsubIdCheck *check, SyncsubScan *original)
{
	bool streamless;
	Datum version = slot_getattr(original->slot, EVENT_VERSION + 1,
								 &streamless);

	check->is_retry = true;
	check->version = streamless ? 0 : DatumGetInt64(version);
	check->position = syncsub_scan_int(original, EVENT_POSITION);
}

SyncsubIdCheck
syncsub_ids_check(const SyncsubBatch *batch)
{
	const char *const partly =
		"Only some events of this call are stored, so it is no retry.";
	SyncsubIdCheck check = {0};
	bool looking = false;
	bool unseen = false;
	Lookup lookup;

	for (int i = 0; i < batch->count; i++)
	{
		const SyncsubEvent *event = &batch->events[i];
		SyncsubScan *original = NULL;
		const char *difference;

		if (!event->nulls[EVENT_ID])
		{
			if (!looking)
				begin_lookup(&lookup);
			looking = true;
			original = find_original(&lookup, event);
		}
		if (original == NULL)
		{
			if (check.is_retry)
				refuse_id(batch, 0, partly);
			continue;
		}

		check.open_writer = syncsub_scan_open_writer(original);
		if (TransactionIdIsValid(check.open_writer))
			break;
		difference = i > 0 && !check.is_retry ?
						 partly :
						 find_difference(event, original, check.position);
		if (difference)
			refuse_id(batch, i, difference);
		note_original(&check, original);
		unseen |= is_unseen(original);
	}
	if (looking)
		end_lookup(&lookup);
	if (unseen && !TransactionIdIsValid(check.open_writer))
		refuse_unseen();
	return check;
}

bool
syncsub_ids_fetch(SyncsubEvent *event, TransactionId *open_writer)
{
	SyncsubScan *original;
	Lookup lookup;

	begin_lookup(&lookup);
	original = find_original(&lookup, event);
	*open_writer = original ? syncsub_scan_open_writer(original) :
							  InvalidTransactionId;
	if (original && !TransactionIdIsValid(*open_writer))
	{
		if (is_unseen(original))
			refuse_unseen();
		syncsub_reader_get_event(original, event);
	}
	end_lookup(&lookup);
	return original != NULL;
}

/* This is the predicate of the index. */
static bool
belongs_in_index(const SyncsubEvent *event)
{
	return !syncsub_id_fits(
		DatumGetTextPP(event->values[EVENT_ID]), syncsub_event_position(event),
		DatumGetTimestampTz(event->values[EVENT_RECORDED_AT]));
}

static void
index_id(const SyncsubBatch *batch, int index, const SyncsubInsert *insert,
		 Oid relid)
{
	MemoryContext context = CurrentMemoryContext;
	Relation by_id = relation_open(relid, RowExclusiveLock);
	Datum values[] = {batch->events[index].values[EVENT_ID],
					  batch->events[index].values[EVENT_SOURCE]};
	bool nulls[] = {false, false};

	PG_TRY();
	{
		index_insert(by_id, values, nulls, &insert->tids[index], insert->table,
					 UNIQUE_CHECK_YES, false, NULL);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_UNIQUE_VIOLATION)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		refuse_id(
			batch, index,
			"An earlier event of this call, or one that was stored meanwhile, has it.");
	}
	PG_END_TRY();
	relation_close(by_id, NoLock);
}

void
syncsub_ids_index(const SyncsubBatch *batch, const SyncsubInsert *insert)
{
	for (int i = 0; i < batch->count; i++)
	{
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		if (!batch->events[i].id_given || !belongs_in_index(&batch->events[i]))
			continue;
		foreach(cell, insert->id_indexes)
			index_id(batch, i, insert, lfirst_oid(cell));
	}
}
