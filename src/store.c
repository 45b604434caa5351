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
#include "lock.h"
#include "position.h"
#include "store.h"
#include "stream.h"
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
	append->position = syncsub_position_draw(append->batch.count) - 1;
	for (int i = 0; i < append->batch.count; i++)
	{
		SyncsubEvent *event = &append->batch.events[i];

		syncsub_event_set(event, EVENT_POSITION,
						  Int64GetDatum(++append->position));
		syncsub_event_set(event, EVENT_STREAM,
						  PointerGetDatum(append->stream_id));
		syncsub_event_set(event, EVENT_VERSION,
						  Int64GetDatum(++append->version));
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

bool
syncsub_append(SyncsubAppend *append)
{
	SyncsubStream stream;

	for (;;)
	{
		TransactionId open_writer;

		syncsub_stream_acquire(&stream, append->stream_id);
		open_writer = syncsub_ids_check(&append->batch);
		if (!TransactionIdIsValid(open_writer))
			break;
		syncsub_stream_release(&stream);
		syncsub_await(open_writer);
	}

	check_version(append, &stream);
	append->version = stream.version;
	append->position = 0;
	if (append->batch.count > 0)
		insert_events(append);
	syncsub_stream_release(&stream);
	if (append->batch.count == 0)
		return false;

	syncsub_ids_index(&append->batch, &append->insert);
	syncsub_insert_end(&append->insert);
	return true;
}
