/*-------------------------------------------------------------------------
 *
 * dcb_index.c
 *	  The index of events that take part in boundaries.
 *
 * It is a B-tree over a table of its own, because a GIN index can neither start
 * at a position nor keep up with steady inserts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/itup.h"
#include "access/tableam.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "event/dcb_query.h"
#include "pg/compat.h"
#include "store/dcb_index.h"

#define COLUMN_KEY 1
#define COLUMN_POSITION 2

#define FIRST_READ 16
#define MAX_READ 512

Datum
syncsub_make_key(char kind, Datum name)
{
	text *string = DatumGetTextPP(name);
	Size length = VARSIZE_ANY_EXHDR(string);
	text *key = palloc(VARHDRSZ + 1 + length);

	SET_VARSIZE(key, VARHDRSZ + 1 + length);
	VARDATA(key)[0] = kind;
	memcpy(VARDATA(key) + 1, VARDATA_ANY(string), length);
	return PointerGetDatum(key);
}

static void
for_each_key(const SyncsubEvent *event,
			 void (*action)(Datum key, Datum position, void *arg), void *arg)
{
	SyncsubNames tags = syncsub_names_from_array(event->values[EVENT_TAGS]);

	for (int i = -1; i < tags.count; i++)
	{
		Datum key = i < 0 ? syncsub_make_key(SYNCSUB_TYPE_KEY,
											 event->values[EVENT_TYPE]) :
							syncsub_make_key(SYNCSUB_TAG_KEY, tags.names[i]);

		action(key, event->values[EVENT_POSITION], arg);
		pfree(DatumGetPointer(key));
	}
	pfree(tags.names);
}

static void
insert_key(Datum key, Datum position, void *insert)
{
	Datum values[] = {key, position};
	bool nulls[] = {false, false};

	syncsub_insert_row(insert, values, nulls);
}

void
syncsub_dcb_index_insert(SyncsubInsert *insert, const SyncsubBatch *batch)
{
	syncsub_insert_begin(insert, SYNCSUB_KEYS);
	for (int i = 0; i < batch->count; i++)
	{
		if (syncsub_in_boundaries(&batch->events[i]))
			for_each_key(&batch->events[i], insert_key, insert);
	}
	syncsub_insert_flush(insert);
}

static void
delete_row(SyncsubScan *scan)
{
	simple_table_tuple_delete(scan->table, &scan->slot->tts_tid, SnapshotSelf);
	syncsub_row_was_deleted(scan->table, &scan->slot->tts_tid);
}

static void
delete_key(Datum key, Datum position, void *arg)
{
	ScanKeyData keys[] = {syncsub_key_text(COLUMN_KEY, key),
						  syncsub_key_int(COLUMN_POSITION,
										  BTEqualStrategyNumber,
										  DatumGetInt64(position))};
	SyncsubScan *scan = arg;

	syncsub_scan_seek(scan, keys, lengthof(keys));
	if (syncsub_scan_next(scan, ForwardScanDirection))
		delete_row(scan);
}

void
syncsub_dcb_index_delete(const SyncsubEvent *event)
{
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_KEYS_BY_KEY, RowExclusiveLock,
					   SnapshotSelf);
	for_each_key(event, delete_key, &scan);
	syncsub_scan_end(&scan);
}

/*
 * TRUNCATE would fail if the statement that fired our trigger has the table
 * open.
 */
void
syncsub_dcb_index_delete_all(void)
{
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_KEYS_BY_KEY, RowExclusiveLock,
					   SnapshotSelf);
	syncsub_scan_seek(&scan, NULL, 0);
	while (syncsub_scan_next(&scan, ForwardScanDirection))
		delete_row(&scan);
	syncsub_scan_end(&scan);
}

void
syncsub_dcb_index_begin(SyncsubScan *scan)
{
	syncsub_scan_begin(scan, SYNCSUB_KEYS_BY_KEY, AccessShareLock,
					   GetActiveSnapshot());
	scan->index_only = true;
}

static void
read_postings(SyncsubScan *scan, SyncsubPostings *postings, int64 from)
{
	ScanKeyData keys[] = {
		syncsub_key_text(COLUMN_KEY, postings->key),
		syncsub_key_int(COLUMN_POSITION, BTGreaterEqualStrategyNumber, from)};

	if (postings->capacity < MAX_READ)
	{
		if (postings->positions)
			pfree(postings->positions);
		postings->capacity = Max(FIRST_READ, 4 * postings->capacity);
		postings->positions = palloc(sizeof(int64) * postings->capacity);
	}
	postings->count = postings->next = 0;

	syncsub_scan_seek(scan, keys, lengthof(keys));
	while (postings->count < postings->capacity &&
		   syncsub_scan_next_entry(scan))
		postings->positions[postings->count++] = DatumGetInt64(
			syncsub_scan_entry_value(scan, COLUMN_POSITION));
	postings->exhausted = postings->count < postings->capacity;

	/*
	 * Seeking again unpins the page, so that VACUUM does not wait while we do.
	 */
	if (!postings->exhausted)
		syncsub_scan_seek(scan, keys, lengthof(keys));
}

int64
syncsub_dcb_index_seek(SyncsubScan *scan, SyncsubPostings *postings, int64 from)
{
	while (postings->next < postings->count &&
		   postings->positions[postings->next] < from)
		postings->next++;
	if (postings->next == postings->count && !postings->exhausted)
		read_postings(scan, postings, from);
	return postings->next < postings->count ?
			   postings->positions[postings->next] :
			   SYNCSUB_NO_POSITION;
}

/* Type keys sort after all tag keys, so skip from each to the next. */
List *
syncsub_dcb_index_list_types(void)
{
	Datum key = syncsub_make_key(SYNCSUB_TYPE_KEY, CStringGetTextDatum(""));
	List *types = NIL;
	SyncsubScan scan;

	syncsub_dcb_index_begin(&scan);
	for (;;)
	{
		ScanKeyData after;

		ScanKeyInit(&after, COLUMN_KEY, BTGreaterStrategyNumber, F_TEXT_GT,
					key);
		syncsub_scan_seek(&scan, &after, 1);
		if (!syncsub_scan_next_entry(&scan))
			break;
		key = datumCopy(syncsub_scan_entry_value(&scan, COLUMN_KEY), false, -1);
		types = lappend(types, DatumGetPointer(key));
	}
	syncsub_scan_end(&scan);
	return types;
}
