/*-------------------------------------------------------------------------
 *
 * untagged.c
 *	  The types that have stream events without tags.
 *
 * Each such type has at least one row in syncsub_untagged, with the position of
 * an event as a hint.  Writers who find no row each insert their own, and so
 * never wait for one another.  A backend remembers the types for which it has
 * seen a committed row.
 *
 * Erasure leaves the rows alone.  A query that finds all of a type's hints out
 * of date searches the events, and drops the rows so that the next query need
 * not.  It must not lose a writer that relies on those rows meanwhile.  So it
 * deletes them, makes all backends forget at once, and only then searches, with
 * a dirty scan.  A writer inserts its events first, and then looks for a row
 * that nobody is deleting.  Hence either the query finds the events, or the
 * writer finds no row.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/watch.h"
#include "store/reader.h"
#include "store/table_insert.h"
#include "store/untagged.h"

#define COLUMN_POSITION 1

/*
 * The remembered types.  One that collides with another merely takes its slot.
 */
#define REMEMBERED_TYPES 1024

static text *remembered[REMEMBERED_TYPES];
static MemoryContext remembered_context = NULL;
static uint64 remembered_at = 0;
static Oid table = InvalidOid;
static SyncsubWatch watch = {&table, 1};

static text **
slot_of(Datum type)
{
	text *name = DatumGetTextPP(type);

	return &remembered[hash_bytes((const unsigned char *) VARDATA_ANY(name),
								  (int) VARSIZE_ANY_EXHDR(name)) %
					   REMEMBERED_TYPES];
}

static void
forget_if_stale(void)
{
	AcceptInvalidationMessages();
	if (likely(remembered_at == syncsub_watch_changes(&watch)))
		return;
	if (remembered_context == NULL)
		remembered_context = AllocSetContextCreate(
			CacheMemoryContext, "syncsub untagged types", ALLOCSET_SMALL_SIZES);
	memset(remembered, 0, sizeof(remembered));
	MemoryContextReset(remembered_context);
	table = syncsub_extension()->rels[SYNCSUB_UNTAGGED];
	remembered_at = syncsub_watch_changes(&watch);
}

static void
remember(text **slot, Datum type)
{
	MemoryContext caller = MemoryContextSwitchTo(remembered_context);
	text *copy = DatumGetTextPCopy(type);

	MemoryContextSwitchTo(caller);
	if (*slot)
		pfree(*slot);
	*slot = copy;
}

static void
begin_rows(SyncsubScan *scan, Datum type, LOCKMODE mode)
{
	ScanKeyData key = syncsub_key_text(1, type);

	syncsub_scan_begin(scan, SYNCSUB_UNTAGGED_BY_TYPE, mode, NULL);
	syncsub_scan_seek(scan, &key, 1);
}

static void
insert_row(Datum type, int64 position)
{
	Datum values[] = {type, Int64GetDatum(position)};
	bool nulls[] = {false, false};

	syncsub_insert_one(SYNCSUB_UNTAGGED, values, nulls);
}

static void
note_event(const SyncsubEvent *event)
{
	Datum type = event->values[EVENT_TYPE];
	text **slot = slot_of(type);
	bool found = false;
	SyncsubScan rows;

	if (*slot && syncsub_text_equal(PointerGetDatum(*slot), type))
		return;

	begin_rows(&rows, type, RowExclusiveLock);
	while (!found && syncsub_scan_next(&rows, ForwardScanDirection))
		found = !TransactionIdIsValid(syncsub_scan_open_writer(&rows));

	/* A row of our own may yet be rolled back. */
	if (found && !syncsub_scan_is_ours(&rows))
		remember(slot, type);
	syncsub_scan_end(&rows);
	if (!found)
		insert_row(type, syncsub_event_position(event));
}

void
syncsub_untagged_note(const SyncsubBatch *batch)
{
	const SyncsubEvent *previous = NULL;

	for (int i = 0; i < batch->count; i++)
	{
		const SyncsubEvent *event = &batch->events[i];

		if (syncsub_in_boundaries(event))
			continue;
		if (previous == NULL)
			forget_if_stale();
		if (previous == NULL ||
			!syncsub_text_equal(previous->values[EVENT_TYPE],
								event->values[EVENT_TYPE]))
			note_event(event);
		previous = event;
	}
}

/* Tells whether the scan stands on an untagged stream event of this type. */
static bool
is_untagged(SyncsubScan *events, Datum type)
{
	return !slot_attisnull(events->slot, EVENT_STREAM + 1) &&
		   syncsub_text_equal(type, syncsub_scan_value(events, EVENT_TYPE)) &&
		   !syncsub_has_elements(syncsub_scan_value(events, EVENT_TAGS));
}

/* Raises unless the scan's event is another transaction's, and uncommitted. */
static void
refuse_unless_open(SyncsubScan *events)
{
	SyncsubEvent event;

	if (TransactionIdIsValid(events->dirty.xmin))
		return;
	syncsub_reader_get_event(events, &event);
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("a query cannot see all events of type \"%s\"",
			   TextDatumGetCString(event.values[EVENT_TYPE])),
		errdetail("The %s has no tags, so it takes no part in boundaries.",
				  syncsub_describe_event(&event)),
		errhint(
			"Name a tag in the query's item, or tag all such events with syncsub_redact()."));
}

/*
 * Raises if the type has such an event.  Returns whether it has an uncommitted
 * one.
 */
static bool
search_events(Datum type)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub untagged event", ALLOCSET_DEFAULT_SIZES);
	bool found = false;
	SyncsubScan events;

	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   NULL);
	syncsub_scan_seek(&events, NULL, 0);
	while (syncsub_scan_next(&events, ForwardScanDirection))
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		if (is_untagged(&events, type))
		{
			refuse_unless_open(&events);
			found = true;
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	syncsub_scan_end(&events);
	MemoryContextDelete(context);
	return found;
}

/*
 * Raises if one of the type's committed rows points to such an event.
 * Otherwise it returns whether there are any rows, which are then out of date.
 */
static bool
check_hints(Datum type)
{
	bool committed = false;
	SyncsubScan rows;
	SyncsubScan events;

	begin_rows(&rows, type, AccessShareLock);
	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   NULL);
	while (syncsub_scan_next(&rows, ForwardScanDirection))
	{
		if (TransactionIdIsValid(rows.dirty.xmin))
			continue;
		committed = true;
		if (syncsub_scan_find(&events,
							  syncsub_scan_int(&rows, COLUMN_POSITION)) &&
			is_untagged(&events, type))
			refuse_unless_open(&events);
	}
	syncsub_scan_end(&events);
	syncsub_scan_end(&rows);
	return committed;
}

/*
 * Deletes the type's committed rows, but for those that another query is
 * deleting.
 */
static bool
delete_rows(Datum type)
{
	SharedInvalidationMessage message = {
		.rc = {SHAREDINVALRELCACHE_ID, MyDatabaseId}};
	bool deleted = false;
	SyncsubScan rows;

	begin_rows(&rows, type, RowExclusiveLock);
	while (syncsub_scan_next(&rows, ForwardScanDirection))
	{
		TM_FailureData failure;

		if (TransactionIdIsValid(syncsub_scan_open_writer(&rows)) ||
			table_tuple_delete(rows.table, &rows.slot->tts_tid,
							   GetCurrentCommandId(true), InvalidSnapshot,
							   InvalidSnapshot, false, &failure,
							   false) != TM_Ok)
			continue;
		syncsub_row_was_deleted(rows.table, &rows.slot->tts_tid);
		deleted = true;
	}
	message.rc.relId = RelationGetRelid(rows.table);
	syncsub_scan_end(&rows);
	if (deleted)
		SendSharedInvalidMessages(&message, 1);
	return deleted;
}

static void
check_type(Datum type)
{
	bool deleted;

	if (!check_hints(type))
		return;
	deleted = !XactReadOnly && !IsInParallelMode() && delete_rows(type);

	/*
	 * An open writer may rely on a deleted row.  The new one points to no
	 * event, under a key of our own.
	 */
	if (search_events(type) && deleted)
		insert_row(type, -(int64) U64FromFullTransactionId(
							 GetCurrentFullTransactionId()));
}

void
syncsub_untagged_check(const SyncsubQuery *query)
{
	for (int i = 0; i < query->count; i++)
	{
		const SyncsubQueryItem *item = &query->items[i];

		for (int n = 0; item->tags.count == 0 && n < item->types.count; n++)
			check_type(item->types.names[n]);
	}
}
