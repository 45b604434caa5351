/*-------------------------------------------------------------------------
 *
 * erase.c
 *	  Erasing events, or parts of them, with all that quotes them.
 *
 * One transaction erases at a time, under the erasure lock, so none waits for
 * another's rows while it has a stream's lock.
 *
 * A stored error message may quote what is erased.  A batch that has read the
 * event must therefore end before the messages are cleared, and the next must
 * not begin until we commit.  Workers make way, and locking every checkpoint
 * does the same for sessions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pull/finish.h"
#include "utils/datum.h"

#include "delivery/deliver.h"
#include "event/parse.h"
#include "pool/make_way.h"
#include "pool/request.h"
#include "store/event_update.h"
#include "store/fingerprint.h"
#include "store/reader.h"
#include "store/replica.h"
#include "store/stream.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "subscription/checkpoint.h"
#include "subscription/lease.h"
#include "subscription/misses.h"
#include "subscription/partitions.h"
#include "write/erase.h"

static void
begin_erasure(void)
{
	syncsub_refuse_on_replica("erasure");
	syncsub_lock_relation(SYNCSUB_EVENTS, RowExclusiveLock);
	syncsub_make_way_for_erasure();
	syncsub_checkpoint_clear_problems();
	syncsub_partitions_lock_all();
	syncsub_erasure_count++;
	if (syncsub_cache()->background != NIL)
		syncsub_worker_request();
}

/* Tells whether a redaction has left an event as it was. */
static bool
changes_nothing(const SyncsubEvent *before, const SyncsubEvent *after)
{
	for (SyncsubColumn column = EVENT_DATA; column <= EVENT_SUBJECT; column++)
	{
		if (before->nulls[column] != after->nulls[column] ||
			(!before->nulls[column] &&
			 !datum_image_eq(before->values[column], after->values[column],
							 false, -1)))
			return false;
	}
	return true;
}

bool
syncsub_erase_parts(int64 position, Jsonb *changes)
{
	bool given[EVENT_NCOLUMNS] = {0};
	SyncsubEvent parts = syncsub_parse_changes(changes, given);
	SyncsubBatch before;
	ArrayType *updated;

	begin_erasure();
	before = syncsub_reader_fetch(&position, 1);
	updated = syncsub_events_update(position, &parts, given);
	if (updated == NULL)
		return false;

	/*
 * A consumer that redacts the event it has received would otherwise get it for
 * ever.
 */
	if (before.count > 0)
		syncsub_pull_revoke(
			syncsub_event_stream(before.events),
			changes_nothing(before.events,
							syncsub_reader_fetch(&position, 1).events) ?
				NULL :
				updated,
			false);
	syncsub_misses_scrub(updated, false);
	syncsub_fingerprints_delete(updated);
	return true;
}

static void
wait_for_holder(void *stream_id)
{
	SyncsubStream stream;

	syncsub_stream_lock(&stream, stream_id);
	syncsub_stream_unlock(&stream);
}

int64
syncsub_erase_stream(text *stream_id)
{
	ArrayType *deleted;

	syncsub_refuse_on_replica("erasure");

	/* Wait for the stream's holder first, because it may yet want to erase. */
	syncsub_make_way_while(wait_for_holder, stream_id);

	begin_erasure();
	deleted = syncsub_events_delete_stream(stream_id);
	if (deleted == NULL)
		return 0;
	syncsub_pull_revoke(stream_id, deleted, true);
	syncsub_misses_scrub(deleted, true);
	syncsub_fingerprints_delete(deleted);
	return ArrayGetNItems(ARR_NDIM(deleted), ARR_DIMS(deleted));
}

void
syncsub_erase_everything(void)
{
	begin_erasure();
	syncsub_leases_drop_all();
	syncsub_writers_lock_exclusive();
	syncsub_events_truncate();
	syncsub_misses_truncate();
	syncsub_fingerprints_truncate();
}
