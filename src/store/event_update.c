/*-------------------------------------------------------------------------
 *
 * event_update.c
 *	  Changing and deleting stored events.
 *
 * This goes through SQL, so a trigger keeps syncsub_keys in step; see
 * external_rows.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"

#include "pg/extension.h"
#include "pg/index_shape.h"
#include "pg/lock.h"
#include "pg/spi.h"
#include "store/dcb_lock.h"
#include "store/event_update.h"
#include "store/stream.h"
#include "store/writers_lock.h"

static SyncsubParam
param_column(const SyncsubEvent *event, SyncsubColumn column, Oid type)
{
	return (SyncsubParam){event->values[column], type, event->nulls[column]};
}

/*
 * A dirty scan misses a row if it reads the index before an update, and the
 * table after that update has committed.  Such scans run under the stream's
 * lock or under DCB locks, so taking those now lets every one of them end
 * first.
 */
static void
wait_for_dirty_scans(const text *stream_id)
{
	SyncsubDcbLocks locks = {.writing = SYNCSUB_ALL_DCB_LOCKS};

	if (stream_id)
	{
		uint64 key = syncsub_lock_key(stream_id);

		syncsub_lock(SYNCSUB_LOCK_STREAM, key, ExclusiveLock);
		syncsub_unlock(SYNCSUB_LOCK_STREAM, key, ExclusiveLock);
	}
	syncsub_dcb_lock(locks);
	syncsub_dcb_unlock(locks);
}

ArrayType *
syncsub_events_update(int64 position, const SyncsubEvent *changes,
					  const bool *given)
{
	Relation ids = syncsub_open(SYNCSUB_EVENTS_BY_ID, RowExclusiveLock);
	SyncsubResult updated;

	Assert(syncsub_lock_is_ours(SYNCSUB_LOCK_ERASURE, 0, ExclusiveLock));
	syncsub_index_require_rights(ids, syncsub_extension()->owner);
	relation_close(ids, NoLock);

	/*
	 * A CloudEvent's binary data is kept in the metadata, and goes with the
	 * data.
	 */
	updated = syncsub_sql(
		"UPDATE @.syncsub_events SET"
		" data = CASE WHEN $2 THEN $3 ELSE data END,"
		" metadata = CASE WHEN $4 THEN $5 ELSE metadata END"
		"   - CASE WHEN $2 THEN '{data_base64}' ELSE '{}'::text[] END,"
		" subject = CASE WHEN $6 THEN $7 ELSE subject END,"
		" tags = CASE WHEN $8 THEN coalesce($9, '{}') ELSE tags END"
		" WHERE global_position = $1 RETURNING stream_id, ARRAY[$1]",
		param_int(position), param_bool(given[EVENT_DATA]),
		param_column(changes, EVENT_DATA, JSONBOID),
		param_bool(given[EVENT_METADATA]),
		param_column(changes, EVENT_METADATA, JSONBOID),
		param_bool(given[EVENT_SUBJECT]),
		param_column(changes, EVENT_SUBJECT, TEXTOID),
		param_bool(given[EVENT_TAGS]),
		param_column(changes, EVENT_TAGS, TEXTARRAYOID));
	if (updated.count > 0)
		wait_for_dirty_scans(
			updated.nulls[0] ? NULL : DatumGetTextPP(updated.values[0]));
	return result_array(updated, 1);
}

ArrayType *
syncsub_events_delete_stream(text *stream_id)
{
	SyncsubStream stream;
	SyncsubResult deleted;

	Assert(syncsub_lock_is_ours(SYNCSUB_LOCK_ERASURE, 0, ExclusiveLock));

	/*
	 * The short lock keeps appends out until the last row is deleted.  From
	 * then on they wait for our transaction.
	 */
	syncsub_stream_lock(&stream, stream_id);
	syncsub_stream_check_snapshot(&stream);
	deleted = syncsub_sql("WITH deleted AS ("
						  "  DELETE FROM @.syncsub_events WHERE stream_id = $1"
						  "  RETURNING global_position)"
						  "SELECT array_agg(global_position) FROM deleted",
						  param_text(stream_id));
	syncsub_stream_unlock(&stream);
	return result_array(deleted, 0);
}

void
syncsub_events_truncate(void)
{
	Assert(syncsub_writers_are_locked_out());
	syncsub_sql("TRUNCATE @.syncsub_events, @.syncsub_keys");
}
