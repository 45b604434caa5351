/*-------------------------------------------------------------------------
 *
 * append.c
 *	  Appending events.
 *
 * An append takes its short locks, and then checks in this order: whether it is
 * a retry, the expected version, and the condition.  If the outcome depends on
 * an open transaction, it unlocks, waits for that transaction and starts over.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "event/id.h"
#include "pg/contract.h"
#include "pg/xact.h"
#include "store/append.h"
#include "store/dcb.h"
#include "store/dcb_index.h"
#include "store/head.h"
#include "store/idempotency.h"
#include "store/position.h"
#include "store/untagged.h"
#include "store/writers_lock.h"

typedef enum Verdict
{
	GO_AHEAD,
	NOTHING_TO_STORE,
	START_OVER
} Verdict;

void
syncsub_append_init(SyncsubAppend *append, text *stream_id)
{
	append->stream_id = stream_id;
	append->expected_version = SYNCSUB_ANY_VERSION;
	append->fail_if_match = NULL;
	append->after_position = 0;
	append->late_matches = NIL;
	append->decided = false;
	append->outdated = false;
	syncsub_append_locks_init(&append->locks);
}

void
syncsub_append_set_events(SyncsubAppend *append, SyncsubBatch batch)
{
	append->batch = batch;

	/*
	 * The checks need the stream, as it decides what takes part in boundaries.
	 */
	for (int i = 0; append->stream_id && i < batch.count; i++)
		syncsub_event_set(&batch.events[i], EVENT_STREAM,
						  PointerGetDatum(append->stream_id));
}

/*
 * The decider would conflict with itself again each time that it was retried.
 */
static void
refuse_own_conflict(void)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the decider changed the history that it was deciding on"),
			errhint("A decider returns its events instead of appending them."));
}

static void
check_version(const SyncsubAppend *append, SyncsubStream *stream)
{
	bool as_expected = append->expected_version == SYNCSUB_ANY_VERSION ||
					   append->expected_version == stream->version;

	syncsub_stream_check_snapshot(stream);

	/* If nothing is appended, the check is a read and needs predicate locks. */
	if (IsolationIsSerializable() && (!as_expected || append->batch.count == 0))
		(void) syncsub_stream_version_in(stream->id, GetActiveSnapshot());

	if (!as_expected && append->decided)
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
check_condition(SyncsubAppend *append, TransactionId *open_writer)
{
	/*
	 * A decider's position comes from a read that has waited for late matches.
	 */
	SyncsubMatch match = syncsub_dcb_find_conflict(
		append->fail_if_match, append->after_position,
		append->decided ? NULL : &append->late_matches);

	*open_writer = match.open_writer;
	if (match.position == 0 || TransactionIdIsValid(match.open_writer))
		return match.position == 0;
	if (!append->decided)
		ereport(
			ERROR, errcode(ERRCODE_SYNCSUB_CONDITION_FAILED),
			errmsg("append condition failed"),
			match.position > append->after_position ?
				errdetail(
					"The event at position %lld matches, and comes after position %lld.",
					(long long) match.position,
					(long long) append->after_position) :
				errdetail(
					"The event at position %lld matches, and was not yet committed when this call began.",
					(long long) match.position));
	if (match.own)
		refuse_own_conflict();
	return false;
}

/* Takes the locks and makes the checks.  May name a transaction to wait for. */
static Verdict
lock_and_check(SyncsubAppend *append, TransactionId *open_writer)
{
	SyncsubAppendLocks *locks = &append->locks;
	const SyncsubEvent *first = append->batch.events;
	SyncsubIdCheck ids;

	if (append->stream_id)
		syncsub_append_lock_stream(locks, append->stream_id);
	else if (append->batch.count > 0 && !first->nulls[EVENT_ID])
		syncsub_append_lock_first_id(locks,
									 DatumGetTextPP(first->values[EVENT_ID]));

	ids = syncsub_ids_check(&append->batch);
	*open_writer = ids.open_writer;
	if (TransactionIdIsValid(ids.open_writer))
		return START_OVER;
	append->version = ids.is_retry ? ids.version : locks->stream.version;
	append->position = ids.position;
	if (ids.is_retry)
	{
		/*
		 * The original may have committed here, but not yet on disk or on a
		 * standby.
		 */
		syncsub_commit_like_a_write();
		return NOTHING_TO_STORE;
	}

	if (append->stream_id)
		check_version(append, &locks->stream);
	if (append->batch.count == 0)
		return NOTHING_TO_STORE;
	if (append->fail_if_match && !append->decided)
		syncsub_untagged_check(append->fail_if_match);

	syncsub_append_lock_dcb(locks, &append->batch, append->fail_if_match);
	if (append->fail_if_match && !check_condition(append, open_writer))
		return START_OVER;
	return GO_AHEAD;
}

void
syncsub_append_suspend(SyncsubAppend *append)
{
	syncsub_append_unlock(&append->locks);
	append->outdated = append->decided;
}

bool
syncsub_append_begin(SyncsubAppend *append)
{
	Assert(syncsub_writers_lock_is_ours());
	if (append->after_position > 0 && !append->decided)
		syncsub_position_check_after(append->after_position);
	while (!append->outdated)
	{
		TransactionId open_writer;
		Verdict verdict = lock_and_check(append, &open_writer);

		if (verdict == NOTHING_TO_STORE)
			syncsub_append_unlock(&append->locks);
		if (verdict != START_OVER)
			return verdict == GO_AHEAD;
		syncsub_append_suspend(append);
		if (TransactionIdIsValid(open_writer))
			syncsub_append_unlock_and_wait(&append->locks, open_writer);
	}
	append->position = 0;
	return false;
}

static void
insert_events(SyncsubAppend *append)
{
	TimestampTz now = GetCurrentTimestamp();
	Datum recorded_at;

	syncsub_insert_begin(&append->insert, SYNCSUB_EVENTS);
	syncsub_head_hold_back();
	/*
	 * Without a stream, only their time tells one write's events from the next
	 * one's.
	 */
	append->position = syncsub_position_draw(append->batch.count,
											 append->stream_id ? NULL : &now) -
					   1;
	recorded_at = TimestampTzGetDatum(now);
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

void
syncsub_append_insert(SyncsubAppend *append)
{
	bool has_keys = append->locks.dcb.writing != 0;
	SyncsubInsert keys;

	Assert(append->stream_id == NULL ||
		   syncsub_stream_is_locked(&append->locks.stream));
	insert_events(append);
	if (has_keys)
		syncsub_dcb_index_insert(&keys, &append->batch);
	syncsub_append_unlock_for_ids(&append->locks);
	syncsub_ids_index(&append->batch, &append->insert);
	syncsub_append_unlock(&append->locks);

	/* Users' constraints and index expressions run from here on. */
	Assert(!syncsub_dcb_holds_any_lock());
	syncsub_insert_end(&append->insert);
	if (has_keys)
	{
		syncsub_insert_end(&keys);
		syncsub_insert_close(&keys);
	}
	syncsub_untagged_note(&append->batch);
}
