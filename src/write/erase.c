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

#include "utils/datum.h"

#include "delivery/callback.h"
#include "delivery/deliver.h"
#include "event/parse.h"
#include "pool/make_way.h"
#include "pool/request.h"
#include "pull/finish.h"
#include "store/event_update.h"
#include "store/fingerprint.h"
#include "store/reader.h"
#include "store/replica.h"
#include "store/stream.h"
#include "store/timers.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "subscription/checkpoint.h"
#include "subscription/lease.h"
#include "subscription/misses.h"
#include "subscription/partitions.h"
#include "write/erase.h"
#include "write/forget.h"
#include "write/forget_later.h"

static void
begin_erasure(void)
{
	syncsub_refuse_in_reset();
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

static void
lock_and_unlock(void *stream_id)
{
	SyncsubStream stream;

	syncsub_stream_lock(&stream, stream_id);
	syncsub_stream_unlock(&stream);
}

/*
 * Call this before the erasure lock is taken, because the holder may yet want
 * to erase.
 */
static void
wait_for_holder(text *stream_id)
{
	syncsub_make_way_while(lock_and_unlock, stream_id);
}

typedef struct Redaction
{
	int64 position;
	MemoryContext statement;
	SyncsubEvent parts;
	bool given[EVENT_NCOLUMNS];
	bool found;
} Redaction;

static void
redact(void *arg)
{
	Redaction *redaction = arg;
	bool locks_stream = syncsub_forget_prepare();
	SyncsubForget forget = {0};
	SyncsubBatch before;
	ArrayType *updated;
	text *stream;

	/* Reading before we have this lock could deadlock with a REINDEX. */
	syncsub_lock_relation(SYNCSUB_EVENTS, RowExclusiveLock);
	before = syncsub_reader_fetch(&redaction->position, 1);
	if (locks_stream && before.count > 0 && !before.events->nulls[EVENT_STREAM])
		wait_for_holder(syncsub_event_stream(before.events));
	begin_erasure();
	before = syncsub_reader_fetch(&redaction->position, 1);
	if (before.count == 0)
		return;
	stream = syncsub_event_stream(before.events);
	if (!before.events->nulls[EVENT_STREAM])
		forget = syncsub_forget_begin(stream);
	updated = syncsub_events_update(redaction->position, &redaction->parts,
									redaction->given);
	if (updated == NULL)
		syncsub_refuse_snapshot(
			"The event has been stored since this transaction's snapshot.");
	redaction->found = true;

	/*
	 * A consumer that redacts the event it has received would otherwise get it
	 * for ever.
	 */
	syncsub_pull_revoke(
		stream,
		changes_nothing(before.events,
						syncsub_reader_fetch(&redaction->position, 1).events) ?
			NULL :
			updated,
		false);
	syncsub_misses_scrub(updated, false);
	syncsub_fingerprints_delete(updated);
	if (before.events->nulls[EVENT_STREAM])
		syncsub_forget_warn(before.events);
	else
	{
		syncsub_timers_scrub(stream);
		syncsub_forget_finish(
			&forget, forget.subscriptions != NIL &&
						 syncsub_forget_later(redaction->statement, stream));
	}
}

bool
syncsub_erase_parts(int64 position, Jsonb *changes, MemoryContext statement)
{
	Redaction redaction = {position, statement};

	redaction.parts = syncsub_parse_changes(changes, redaction.given);
	syncsub_refuse_on_replica("erasure");
	syncsub_cache_with_pin(redact, &redaction);
	return redaction.found;
}

typedef struct Deletion
{
	text *stream;
	int64 count;
} Deletion;

static void
delete_stream(void *arg)
{
	Deletion *deletion = arg;
	SyncsubForget forget;
	ArrayType *deleted;

	(void) syncsub_forget_prepare();
	wait_for_holder(deletion->stream);
	begin_erasure();
	forget = syncsub_forget_begin(deletion->stream);
	deleted = syncsub_events_delete_stream(deletion->stream);
	if (deleted)
	{
		deletion->count = ArrayGetNItems(ARR_NDIM(deleted), ARR_DIMS(deleted));
		syncsub_pull_revoke(deletion->stream, deleted, true);
		syncsub_misses_scrub(deleted, true);
		syncsub_fingerprints_delete(deleted);
		syncsub_checkpoint_forget_stream(deletion->stream);
	}
	(void) syncsub_timers_delete(deletion->stream, NULL);
	syncsub_forget_finish(&forget, false);
}

int64
syncsub_erase_stream(text *stream_id)
{
	Deletion deletion = {stream_id};

	syncsub_refuse_on_replica("erasure");
	syncsub_cache_with_pin(delete_stream, &deletion);
	return deletion.count;
}

void
syncsub_erase_everything(void)
{
	syncsub_refuse_on_replica("erasure");
	begin_erasure();
	syncsub_leases_drop_all();
	syncsub_writers_lock_exclusive();
	syncsub_events_truncate();
	syncsub_misses_truncate();
	syncsub_fingerprints_truncate();
	syncsub_timers_truncate();
	syncsub_checkpoint_forget_stream(NULL);
}
