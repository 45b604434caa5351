/*-------------------------------------------------------------------------
 *
 * stream.c
 *	  Locking a stream to append to it, and scanning one.
 *
 * A transaction holds a stream by having an uncommitted row at its end, as it
 * holds a row by having updated it.  That takes no room in the lock table, so
 * a transaction can hold any number of streams.
 *
 * A short lock makes reading the end and inserting after it one step.  The read
 * is dirty, so it finds a holder's row.  The reader then gives up the lock,
 * waits for the holder's transaction and reads again.  It must not wait with
 * the lock, which the holder needs for its next append.
 *
 * Those who find a holder queue on a second lock, and only the first in the
 * queue waits for the transaction.  That serves them in order, and a commit
 * wakes one of them instead of all.  The holder never finds itself, so it never
 * queues.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "event/event.h"
#include "pg/lock.h"
#include "store/btree_leaf.h"
#include "store/reader.h"
#include "store/stream.h"

static void
seek_stream(SyncsubScan *scan, text *id, int64 after_version)
{
	ScanKeyData keys[] = {
		syncsub_key_text(1, PointerGetDatum(id)),
		syncsub_key_int(2, BTGreaterStrategyNumber, after_version)};

	syncsub_scan_seek(scan, keys, after_version > 0 ? 2 : 1);
}

void
syncsub_stream_scan(SyncsubScan *scan, text *id, int64 after_version,
					LOCKMODE mode, Snapshot snapshot)
{
	syncsub_scan_begin(scan, SYNCSUB_EVENTS_BY_STREAM, mode, snapshot);
	seek_stream(scan, id, after_version);
}

void
syncsub_stream_read(text *id, int64 after_version, int64 max_count,
					Tuplestorestate *result)
{
	SyncsubScan scan;

	syncsub_stream_scan(&scan, id, after_version, AccessShareLock,
						SYNCSUB_STATEMENT_SNAPSHOT);
	while (max_count-- > 0 && syncsub_scan_next(&scan, ForwardScanDirection))
		syncsub_reader_put_row(&scan, result);
	syncsub_scan_end(&scan);
}

static bool
find_end(SyncsubScan *scan, text *id)
{
	SyncsubTail tail = syncsub_leaf_find_tail(scan->table, scan->index, id,
											  scan->snapshot, scan->slot);

	if (tail != SYNCSUB_TAIL_UNKNOWN)
		return tail == SYNCSUB_TAIL_FOUND;
	seek_stream(scan, id, 0);
	return syncsub_scan_next(scan, BackwardScanDirection);
}

/* Notes the stream's last event, and returns who holds it, if anyone. */
static TransactionId
read_end(SyncsubStream *stream)
{
	TransactionId holder = InvalidTransactionId;
	SyncsubScan scan;

	stream->version = stream->position = 0;
	stream->is_ours = stream->rewritten = false;
	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_STREAM, RowExclusiveLock, NULL);
	if (find_end(&scan, stream->id))
	{
		holder = syncsub_scan_open_writer(&scan);
		stream->is_ours = syncsub_scan_is_ours(&scan);
		stream->version = syncsub_scan_int(&scan, EVENT_VERSION);
		stream->position = syncsub_scan_int(&scan, EVENT_POSITION);
	}
	syncsub_scan_end(&scan);
	return holder;
}

void
syncsub_stream_lock(SyncsubStream *stream, text *id)
{
	bool queued = false;

	stream->id = id;
	stream->key = syncsub_lock_key(id);

	/*
	 * Wait for any VACUUM FULL first, so that nobody waits for it through us.
	 */
	syncsub_lock_relation(SYNCSUB_EVENTS, RowExclusiveLock);
	for (;;)
	{
		TransactionId holder;

		syncsub_lock(SYNCSUB_LOCK_STREAM, stream->key, ExclusiveLock);
		holder = read_end(stream);
		if (!TransactionIdIsValid(holder))
			break;
		syncsub_stream_unlock(stream);

		if (!queued)
			syncsub_lock(SYNCSUB_LOCK_STREAM_QUEUE, stream->key, ExclusiveLock);
		else
			syncsub_wait_for_transaction(holder);
		queued = true;
	}
	if (queued)
		syncsub_unlock(SYNCSUB_LOCK_STREAM_QUEUE, stream->key, ExclusiveLock);
}

bool
syncsub_stream_try_lock(SyncsubStream *stream, text *id)
{
	stream->id = id;
	stream->key = syncsub_lock_key(id);
	syncsub_lock_relation(SYNCSUB_EVENTS, RowExclusiveLock);

	/* Those who have queued come first. */
	if (!syncsub_stream_is_locked(stream) &&
		syncsub_lock_is_taken(SYNCSUB_LOCK_STREAM_QUEUE, stream->key))
		return false;
	if (!syncsub_try_lock(SYNCSUB_LOCK_STREAM, stream->key, ExclusiveLock))
		return false;
	if (!TransactionIdIsValid(read_end(stream)))
		return true;
	syncsub_stream_unlock(stream);
	return false;
}

void
syncsub_stream_refresh(SyncsubStream *stream)
{
	Assert(syncsub_stream_is_locked(stream));

	/*
	 * Nobody else has appended.  A redaction may be changing the last event,
	 * but that leaves its version and position as they are.
	 */
	(void) read_end(stream);
}

bool
syncsub_stream_is_locked(const SyncsubStream *stream)
{
	return syncsub_lock_is_ours(SYNCSUB_LOCK_STREAM, stream->key,
								ExclusiveLock);
}

void
syncsub_stream_unlock(SyncsubStream *stream)
{
	syncsub_unlock(SYNCSUB_LOCK_STREAM, stream->key, ExclusiveLock);
}

/*
 * Visibility is tested by hand because a scan with the snapshot itself would
 * take predicate locks on index pages.  Under SERIALIZABLE those would fail
 * writers of neighbouring streams, and the append needs none: any other writer
 * of this stream fails here.
 */
void
syncsub_stream_check_snapshot(SyncsubStream *stream)
{
	int64 seen = 0;

	SyncsubScan scan;

	Assert(syncsub_stream_is_locked(stream));
	if (!IsolationUsesXactSnapshot())
		return;

	syncsub_stream_scan(&scan, stream->id, 0, RowExclusiveLock, SnapshotAny);
	while (seen == 0 && syncsub_scan_next(&scan, BackwardScanDirection))
	{
		if (!syncsub_scan_in_snapshot(&scan))
			continue;
		seen = syncsub_scan_int(&scan, EVENT_POSITION);

		stream->rewritten = !table_tuple_satisfies_snapshot(
			scan.table, scan.slot, SnapshotSelf);
	}
	syncsub_scan_end(&scan);

	if (seen != stream->position)
		syncsub_refuse_snapshot(psprintf(
			"Stream \"%s\" has changed since this transaction's snapshot.",
			text_to_cstring(stream->id)));
}

int64
syncsub_stream_version_in(text *id, Snapshot snapshot)
{
	int64 version = 0;
	SyncsubScan scan;

	syncsub_stream_scan(&scan, id, 0, AccessShareLock, snapshot);
	if (syncsub_scan_next(&scan, BackwardScanDirection))
		version = syncsub_scan_int(&scan, EVENT_VERSION);
	syncsub_scan_end(&scan);
	return version;
}

bool
syncsub_stream_comes_after(const text *id, const text *other)
{
	return DatumGetBool(DirectFunctionCall2(
		text_pattern_gt, PointerGetDatum(id), PointerGetDatum(other)));
}

text *
syncsub_stream_after(const text *id)
{
	text *next = NULL;
	ScanKeyData key;
	SyncsubScan scan;

	ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_TEXT_PATTERN_GT,
				PointerGetDatum(id));
	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_STREAM, AccessShareLock,
					   SYNCSUB_TRANSACTION_SNAPSHOT);
	syncsub_scan_seek(&scan, &key, 1);
	if (syncsub_scan_next(&scan, ForwardScanDirection))
		next = DatumGetTextPCopy(syncsub_scan_value(&scan, EVENT_STREAM));
	syncsub_scan_end(&scan);
	return next;
}

void
syncsub_stream_scan_none(SyncsubScan *scan)
{
	ScanKeyData key;

	ScanKeyEntryInitialize(&key, SK_ISNULL | SK_SEARCHNULL, 1, InvalidStrategy,
						   InvalidOid, InvalidOid, InvalidOid, 0);
	syncsub_scan_begin(scan, SYNCSUB_EVENTS_BY_STREAM, AccessShareLock,
					   SYNCSUB_TRANSACTION_SNAPSHOT);
	syncsub_scan_seek(scan, &key, 1);
}
