/*-------------------------------------------------------------------------
 *
 * store.c
 *	  Appending events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "contract.h"
#include "eventid.h"
#include "feed.h"
#include "lock.h"
#include "position.h"
#include "store.h"

#include "unique.h"

static void
check_version(const SyncsubAppend *append, const SyncsubStream *stream)
{
	bool as_expected = append->expected_version == SYNCSUB_ANY_VERSION ||
					   append->expected_version == stream->version;

	syncsub_stream_check_snapshot(stream);

	/* Without an append to guard it, this is a read like any other. */
	if (IsolationIsSerializable() && (!as_expected || append->batch.count == 0))
		(void) syncsub_stream_version_in(stream->id, GetActiveSnapshot());

	if (!as_expected)
		ereport(ERROR, errcode(ERRCODE_SYNCSUB_WRONG_VERSION),
				errmsg("wrong expected version for stream \"%s\"",
					   text_to_cstring(stream->id)),
				errdetail(
					"Expected version %lld, but the stream is at version %lld.",
					(long long) append->expected_version,
					(long long) stream->version));
}

static void
insert_events(SyncsubAppend *append)
{
	TimestampTz now = GetCurrentTimestamp();
	Datum recorded_at = TimestampTzGetDatum(now);

	syncsub_insert_begin(&append->insert, SYNCSUB_EVENTS);
	syncsub_feed_announce();
	append->position = syncsub_position_draw(append->batch.count) - 1;
	for (int i = 0; i < append->batch.count; i++)
	{
		SyncsubEvent *event = &append->batch.events[i];

		syncsub_event_set(event, EVENT_POSITION,
						  Int64GetDatum(++append->position));
		if (append->stream_id)
		{
			syncsub_event_set(event, EVENT_STREAM,
							  PointerGetDatum(append->stream_id));
			syncsub_event_set(event, EVENT_VERSION,
							  Int64GetDatum(++append->version));
		}
		syncsub_event_set(event, EVENT_RECORDED_AT, recorded_at);
		if (event->nulls[EVENT_TIME])
			syncsub_event_set(event, EVENT_TIME, recorded_at);
		event->id_given = !event->nulls[EVENT_ID];
		if (!event->id_given)
			syncsub_event_set(
				event, EVENT_ID,
				PointerGetDatum(syncsub_generate_id(append->position, now)));
		syncsub_insert_row(&append->insert, event->values, event->nulls);
	}
	syncsub_insert_flush(&append->insert);
}

/*
 * A retry must not look for its original while that is half inserted.  The
 * stream's lock sees to that; without a stream, a lock on the first id does.
 */
static void
take_locks(SyncsubAppend *append)
{
	const SyncsubEvent *first = append->batch.events;

	append->stream = (SyncsubStream){0};
	append->has_id_lock = append->stream_id == NULL &&
						  append->batch.count > 0 && !first->nulls[EVENT_ID];
	if (append->stream_id)
		syncsub_stream_acquire(&append->stream, append->stream_id);
	if (append->has_id_lock)
	{
		append->id_key = syncsub_lock_key(
			DatumGetTextPP(first->values[EVENT_ID]));
		syncsub_lock(SYNCSUB_LOCK_FIRST_ID, append->id_key, ExclusiveLock);
	}
}

static void
release_stream(SyncsubAppend *append)
{
	if (append->stream.id)
		syncsub_stream_release(&append->stream);
	append->stream.id = NULL;
}

void
syncsub_append_withdraw(SyncsubAppend *append)
{
	release_stream(append);
	if (append->has_id_lock)
		syncsub_unlock(SYNCSUB_LOCK_FIRST_ID, append->id_key, ExclusiveLock);
}

bool
syncsub_append_begin(SyncsubAppend *append)
{
	SyncsubIdCheck ids;

	for (;;)
	{
		take_locks(append);
		ids = syncsub_ids_check(&append->batch, append->stream_id);
		if (!TransactionIdIsValid(ids.open_writer))
			break;
		syncsub_append_withdraw(append);
		syncsub_await(ids.open_writer);
	}

	append->version = ids.is_retry ? ids.version : append->stream.version;
	append->position = ids.position;
	if (append->stream_id && !ids.is_retry)
		check_version(append, &append->stream);
	if (!ids.is_retry && append->batch.count > 0)
		return true;
	syncsub_append_withdraw(append);
	return false;
}

void
syncsub_append_finish(SyncsubAppend *append)
{
	insert_events(append);
	release_stream(append);
	syncsub_ids_index(&append->batch, &append->insert);
	syncsub_append_withdraw(append);
	syncsub_insert_end(&append->insert);
}
