/*-------------------------------------------------------------------------
 *
 * erase.c
 *	  The functions that erase events, or parts of them.
 *
 * A trigger keeps syncsub_keys in step; see mirror.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "api/arguments.h"
#include "store/dcb_lock.h"
#include "pg/lock.h"
#include "store/external_rows.h"
#include "subscription/misses.h"
#include "store/replica.h"
#include "event/parse.h"
#include "pg/spi.h"
#include "store/stream.h"
#include "store/writers_lock.h"

static void *
pointer_or_null(const SyncsubEvent *event, SyncsubColumn column)
{
	return event->nulls[column] ? NULL : DatumGetPointer(event->values[column]);
}

/*
 * Erasing transactions take turns, so none waits for another's rows while it
 * has a stream's lock.
 *
 * Error messages may quote what is erased.  A batch that has read it must end
 * before they are cleared, and the next must not begin until we commit.
 */
static void
begin_erasure(const char *name)
{
	PreventCommandIfReadOnly(name);
	syncsub_refuse_on_replica("erasure");
	syncsub_require_mirror();
	syncsub_lock(SYNCSUB_LOCK_ERASURE, 0, ExclusiveLock);
	syncsub_sql(
		"SELECT FROM @.syncsub_progress ORDER BY subscription FOR UPDATE", "");
	syncsub_sql(
		"UPDATE @.syncsub_progress SET problem = NULL WHERE problem IS NOT NULL",
		"");
}

/*
 * A dirty scan misses a row if it reads the index before an update, and the
 * table after that has committed.  Such scans run under the stream's lock or
 * under gates, so passing through those now lets every one of them end first.
 */
static void
outlast_dirty_scans(const SyncsubResult *updated)
{
	SyncsubDcbLocks gates = {.writing = SYNCSUB_ALL_DCB_LOCKS};

	if (!updated->nulls[0])
	{
		uint64 key = syncsub_lock_key(DatumGetTextPP(updated->values[0]));

		syncsub_lock(SYNCSUB_LOCK_STREAM, key, ExclusiveLock);
		syncsub_unlock(SYNCSUB_LOCK_STREAM, key, ExclusiveLock);
	}
	syncsub_dcb_lock(gates);
	syncsub_dcb_unlock(gates);
}

PG_FUNCTION_INFO_V1(syncsub_redact);
Datum
syncsub_redact(PG_FUNCTION_ARGS)
{
	int64 position = DatumGetInt64(syncsub_arg(fcinfo, 0, "global_position"));
	bool given[EVENT_NCOLUMNS] = {0};
	SyncsubEvent event = syncsub_parse_changes(
		DatumGetJsonbP(syncsub_arg(fcinfo, 1, "changes")), given);
	SyncsubResult updated;

	begin_erasure("syncsub_redact()");
	updated = syncsub_sql(
		"UPDATE @.syncsub_events SET"
		" data = CASE WHEN $2 THEN $3 ELSE data END,"
		" metadata = CASE WHEN $4 THEN $5 ELSE metadata END,"
		" subject = CASE WHEN $6 THEN $7 ELSE subject END,"
		" tags = CASE WHEN $8 THEN coalesce($9, '{}') ELSE tags END"
		" WHERE global_position = $1 RETURNING stream_id, ARRAY[$1]",
		"ibjbjbtbT", position, given[EVENT_DATA],
		pointer_or_null(&event, EVENT_DATA), given[EVENT_METADATA],
		pointer_or_null(&event, EVENT_METADATA), given[EVENT_SUBJECT],
		pointer_or_null(&event, EVENT_SUBJECT), given[EVENT_TAGS],
		pointer_or_null(&event, EVENT_TAGS));
	if (updated.count == 0)
		PG_RETURN_BOOL(false);

	outlast_dirty_scans(&updated);
	syncsub_misses_scrub(DatumGetArrayTypeP(updated.values[1]), false);
	PG_RETURN_BOOL(true);
}

PG_FUNCTION_INFO_V1(syncsub_delete_stream);
Datum
syncsub_delete_stream(PG_FUNCTION_ARGS)
{
	text *stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");
	SyncsubStream stream;
	SyncsubResult deleted;

	/* Wait out the stream's holder first, which may yet want to erase. */
	PreventCommandIfReadOnly("syncsub_delete_stream()");
	syncsub_stream_lock(&stream, stream_id);
	syncsub_stream_unlock(&stream);
	begin_erasure("syncsub_delete_stream()");

	/* The lock keeps appends out until the deleted last row does. */
	syncsub_stream_lock(&stream, stream_id);
	syncsub_stream_check_snapshot(&stream);
	deleted = syncsub_sql(
		"WITH deleted AS ("
		"  DELETE FROM @.syncsub_events WHERE stream_id = $1"
		"  RETURNING global_position)"
		"SELECT count(*), array_agg(global_position) FROM deleted",
		"t", stream_id);
	syncsub_stream_unlock(&stream);

	if (!deleted.nulls[1])
		syncsub_misses_scrub(DatumGetArrayTypeP(deleted.values[1]), true);
	PG_RETURN_DATUM(deleted.values[0]);
}

/* Positions go on rising, so checkpoints and consumers stay right. */
PG_FUNCTION_INFO_V1(syncsub_truncate);
Datum
syncsub_truncate(PG_FUNCTION_ARGS)
{

	if (!has_privs_of_role(GetUserId(), syncsub_extension()->owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_EXTENSION, "syncsub");

	begin_erasure("syncsub_truncate()");
	syncsub_writers_lock_exclusive();
	syncsub_sql("TRUNCATE @.syncsub_events, @.syncsub_keys, @.syncsub_misses",
				"");
	PG_RETURN_VOID();
}
