/*-------------------------------------------------------------------------
 *
 * append.c
 *	  Appending events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "store/dcb.h"
#include "pg/contract.h"
#include "event/id.h"
#include "store/feed.h"
#include "store/dcb_index.h"
#include "store/position.h"
#include "store/append.h"
#include "store/idempotency.h"

typedef enum Verdict
{
	GO_AHEAD,
	NOTHING_TO_STORE,
	NOT_NOW
} Verdict;

void
syncsub_append_init(SyncsubAppend *append, text *stream_id, SyncsubBatch batch)
{
	append->stream_id = stream_id;
	append->batch = batch;
	append->expected_version = SYNCSUB_ANY_VERSION;
	append->fail_if_match = NULL;
	append->after_position = 0;
	append->decision = NULL;
	append->known_stream = NULL;
	append->outdated = false;

	/* Whether an event takes part in boundaries depends on this. */
	for (int i = 0; stream_id && i < batch.count; i++)
		syncsub_event_set(&batch.events[i], EVENT_STREAM,
						  PointerGetDatum(stream_id));
}

/* Deciding again would go on for ever. */
static void
refuse_own_conflict(void)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the decider changed the history that it was deciding on"),
			errhint("A decider returns its events instead of appending them."));
}

static void
check_version(const SyncsubAppend *append, const SyncsubStream *stream)
{
	bool as_expected = append->expected_version == SYNCSUB_ANY_VERSION ||
					   append->expected_version == stream->version;

	syncsub_stream_check_snapshot(stream);

	/* Without an append to guard it, this is a read like any other. */
	if (IsolationIsSerializable() && (!as_expected || append->batch.count == 0))
		(void) syncsub_stream_version_in(stream->id, GetActiveSnapshot());

	if (!as_expected && append->decision)
		refuse_own_conflict();
	if (!as_expected)
		ereport(ERROR, errcode(ERRCODE_SYNCSUB_WRONG_VERSION),
				errmsg("wrong expected version for stream \"%s\"",
					   text_to_cstring(stream->id)),
				errdetail(
					"Expected version %lld, but the stream is at version %lld.",
					(long long) append->expected_version,
					(long long) stream->version));
}

/* Returns whether the append may go on, or else whom it has to wait for. */
static bool
check_condition(const SyncsubAppend *append, TransactionId *open_writer)
{
	SyncsubMatch match = syncsub_dcb_find_conflict(append->fail_if_match,
												   append->after_position);

	*open_writer = match.open_writer;
	if (match.position == 0 || TransactionIdIsValid(match.open_writer))
		return match.position == 0;
	if (append->decision == NULL)
		ereport(
			ERROR, errcode(ERRCODE_SYNCSUB_CONDITION_FAILED),
			errmsg("append condition failed"),
			errdetail(
				"The event at position %lld matches, and comes after position %lld.",
				(long long) match.position,
				(long long) append->after_position));
	if (match.own)
		refuse_own_conflict();
	return false;
}

static void
insert_events(SyncsubAppend *append)
{
	TimestampTz now = GetCurrentTimestamp();
	Datum recorded_at = TimestampTzGetDatum(now);

	syncsub_insert_begin(&append->insert, SYNCSUB_EVENTS);
	syncsub_feed_hold_back();
	append->position = syncsub_position_draw(append->batch.count) - 1;
	for (int i = 0; i < append->batch.count; i++)
	{
		SyncsubEvent *event = &append->batch.events[i];

		syncsub_event_set(event, EVENT_POSITION,
						  Int64GetDatum(++append->position));
		if (append->stream_id)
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

/*
 * A retry must not look for its original while that is half inserted.  The
 * stream's lock sees to that; without a stream, a lock on the first id does.
 */
static void
take_locks(SyncsubAppend *append)
{
	const SyncsubEvent *first = append->batch.events;

	append->stream = (SyncsubStream){0};
	append->gates = (SyncsubDcbLocks){0};
	append->has_id_lock = append->stream_id == NULL &&
						  append->batch.count > 0 && !first->nulls[EVENT_ID];

	if (append->known_stream)
	{
		append->stream = *append->known_stream;
		append->decision->count = 0;
	}
	else if (append->stream_id)
		syncsub_stream_lock(&append->stream, append->stream_id);
	if (append->has_id_lock)
	{
		append->id_key = syncsub_lock_key(
			DatumGetTextPP(first->values[EVENT_ID]));
		syncsub_lock(SYNCSUB_LOCK_FIRST_ID, append->id_key, ExclusiveLock);
	}
}

static void
release_stream_and_gates(SyncsubAppend *append)
{
	syncsub_dcb_unlock(append->gates);
	append->gates = (SyncsubDcbLocks){0};
	if (append->stream.id)
		syncsub_stream_unlock(&append->stream);
	append->stream.id = NULL;
	if (append->decision)
		syncsub_handover_release(append->decision);
}

static void
release_locks(SyncsubAppend *append)
{
	release_stream_and_gates(append);
	if (append->has_id_lock)
		syncsub_unlock(SYNCSUB_LOCK_FIRST_ID, append->id_key, ExclusiveLock);
}

void
syncsub_append_unlock(SyncsubAppend *append)
{
	release_locks(append);
	append->outdated = append->decision != NULL;
}

/* With the stream's lock, makes the checks and takes the gates. */
static Verdict
check(SyncsubAppend *append, TransactionId *open_writer)
{
	SyncsubIdCheck ids = syncsub_ids_check(&append->batch);

	*open_writer = ids.open_writer;
	if (TransactionIdIsValid(ids.open_writer))
		return NOT_NOW;

	append->version = ids.is_retry ? ids.version : append->stream.version;
	append->position = ids.position;
	if (ids.is_retry)
		return NOTHING_TO_STORE;
	if (append->stream_id)
		check_version(append, &append->stream);
	if (append->batch.count == 0)
		return NOTHING_TO_STORE;

	append->gates.writing = syncsub_dcb_locks_of_batch(&append->batch);
	if (append->fail_if_match)
		append->gates.reading = syncsub_dcb_locks_of_query(
			append->fail_if_match);
	syncsub_dcb_lock(append->gates);
	if (append->fail_if_match && !check_condition(append, open_writer))
		return NOT_NOW;
	return GO_AHEAD;
}

bool
syncsub_append_begin(SyncsubAppend *append)
{
	while (!append->outdated)
	{
		TransactionId open_writer;
		Verdict verdict;

		take_locks(append);
		verdict = check(append, &open_writer);
		if (verdict == NOTHING_TO_STORE)
			release_locks(append);
		if (verdict != NOT_NOW)
			return verdict == GO_AHEAD;
		syncsub_append_unlock(append);
		if (TransactionIdIsValid(open_writer))
			syncsub_wait_for_transaction(open_writer);
	}
	append->position = 0;
	return false;
}

void
syncsub_append_insert(SyncsubAppend *append)
{
	bool has_keys = append->gates.writing != 0;
	SyncsubInsert keys;

	insert_events(append);
	if (has_keys)
		syncsub_dcb_index_insert(&keys, &append->batch);
	release_stream_and_gates(append);
	syncsub_ids_index(&append->batch, &append->insert);
	release_locks(append);

	syncsub_insert_end(&append->insert);
	if (has_keys)
	{
		syncsub_insert_end(&keys);
		syncsub_insert_close(&keys);
	}
}
