/*-------------------------------------------------------------------------
 *
 * decide.c
 *	  Deciding on a command: read, decide and write in one call.
 *
 * The append takes a stream's lock before the read instead of after the
 * decision.  With no uncommitted row at the stream's end, that amounts to
 * holding the stream a little earlier than usual, and no decision is wasted.
 *
 * A boundary cannot be locked like that, because no user's code may run under a
 * DCB lock.  There the append is conditional, and a conflict means deciding
 * again.
 *
 * A command's id is locked from the search for its events until their
 * insertion.  The search follows the read, so a repeat never decides on the
 * original's events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "delivery/callback.h"
#include "delivery/deliver.h"
#include "event/id.h"
#include "event/parse.h"
#include "pg/compat.h"
#include "pg/contract.h"
#include "pg/xact.h"
#include "store/fingerprint.h"
#include "store/idempotency.h"
#include "store/reader.h"
#include "store/replica.h"
#include "store/restore.h"
#include "store/upcast.h"
#include "store/writers_lock.h"
#include "write/decide.h"
#include "write/forget.h"
#include "write/last_position.h"
#include "write/required.h"
#include "write/write.h"

typedef struct History
{
	Datum *rows;
	int count;
	int capacity;
	Size bytes;
} History;

typedef struct Attempt
{
	const SyncsubCommand *command;
	const SyncsubQuery *query;
	bytea *fingerprint; /* if the command has an id */
	bool met_conflict;	/* in the attempt before this one */
	History history;
	SyncsubWrite write;
} Attempt;

static void
add_row(History *history, SyncsubRow row)
{
	history->bytes += VARSIZE(row) + sizeof(Datum) * 2;
	if (!AllocSizeIsValid(history->bytes))
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the history is too large for an array"),
			errhint(
				"Decide on less of it, with after_version or a narrower query."));
	if (history->count == history->capacity)
	{
		history->capacity *= 2;
		history->rows = repalloc(history->rows,
								 sizeof(Datum) * history->capacity);
	}
	history->rows[history->count++] = PointerGetDatum(row);
}

static void
add_to_history(SyncsubEvent *event, void *history)
{
	(void) syncsub_upcast(event);
	add_row(history, syncsub_row_from_event(event));
}

static void
read_stream(const SyncsubCommand *command, History *history)
{
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
	SyncsubScan scan;

	syncsub_stream_scan(&scan, command->stream_id, command->after_version,
						RowExclusiveLock, snapshot);
	while (syncsub_scan_next(&scan, ForwardScanDirection))
		add_row(history, syncsub_reader_get_row(&scan));
	syncsub_scan_end(&scan);
	UnregisterSnapshot(snapshot);
}

/* Reads the history, and makes the append conditional on its not changing. */
static void
read_history(Attempt *attempt)
{
	const SyncsubCommand *command = attempt->command;
	SyncsubAppend *append = &attempt->write.append;

	syncsub_append_init(append, command->stream_id);
	append->decided = true;
	attempt->history = (History){.rows = palloc(sizeof(Datum) * 16),
								 .capacity = 16};
	if (command->stream_id)
	{
		syncsub_append_lock_stream(&append->locks, command->stream_id);
		append->expected_version = append->locks.stream.version;
		if (command->decider.takes_history)
			read_stream(command, &attempt->history);
		return;
	}

	syncsub_append_lock_queues(&append->locks, attempt->query,
							   attempt->met_conflict);
	append->fail_if_match = attempt->query;
	append->after_position = syncsub_dcb_read_matches(
		attempt->query, 0, PG_INT64_MAX, add_to_history, &attempt->history);
	if (command->id)
		syncsub_append_lock_first_id(&append->locks,
									 syncsub_derive_id(command->id, 1));
}

/* Looks for the command's nth event, whatever source the decider gave it. */
static bool
find_event(const SyncsubCommand *command, int n, SyncsubEvent *event,
		   TransactionId *open_writer)
{
	syncsub_event_set(event, EVENT_ID,
					  PointerGetDatum(syncsub_derive_id(command->id, n)));
	event->nulls[EVENT_SOURCE] = true;
	return syncsub_ids_fetch(event, open_writer);
}

static void
refuse_command_id(const SyncsubCommand *command, const char *detail)
{
	ereport(
		ERROR, errcode(ERRCODE_SYNCSUB_ID_USED),
		errmsg("command id \"%s\" is already used",
			   text_to_cstring(command->id)),
		errdetail_internal("%s", detail),
		errhint(
			"The first command with this id was stored, and this one was not. Give a new command a new id."));
}

/* Returns the events of the original, if this command repeats it. */
static void
return_stored(const Attempt *attempt, SyncsubEvent *event)
{
	const SyncsubCommand *command = attempt->command;
	TransactionId open_writer;
	int n = 1;

	if (event->nulls[EVENT_STREAM] ?
			command->stream_id != NULL :
			command->stream_id == NULL ||
				!syncsub_text_equal(event->values[EVENT_STREAM],
									PointerGetDatum(command->stream_id)))
		refuse_command_id(command, "A command on another stream has it.");
	if (syncsub_fingerprint_differs(syncsub_event_position(event),
									attempt->fingerprint))
		refuse_command_id(
			command, command->query ?
						 "Another command, or one with another query, has it." :
						 "Another command has it.");

	syncsub_commit_like_a_write();
	do
	{
		command->sink(event, command->sink_arg);
		syncsub_last_position_set(syncsub_event_position(event));
	} while (find_event(command, ++n, event, &open_writer));
}

/*
 * The history must be the stream's latest, and must not begin beyond its end.
 */
static void
check_stream(const SyncsubCommand *command, SyncsubStream *stream)
{
	syncsub_stream_check_snapshot(stream);
	syncsub_forget_check_snapshot(stream);
	if (command->after_version > stream->version)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"after_version %lld is beyond the version of stream \"%s\", %lld",
				(long long) command->after_version, text_to_cstring(stream->id),
				(long long) stream->version),
			errhint(
				"The stream may have been deleted since that version was read."));
}

static void
derive_ids(const SyncsubCommand *command, SyncsubBatch *batch)
{
	for (int i = 0; i < batch->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!batch->events[i].nulls[EVENT_ID])
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("event %d of %d must not have an \"id\"", i + 1,
					   batch->count),
				errdetail(
					"With a command_id, the events' ids derive from that."));
		syncsub_event_set(
			&batch->events[i], EVENT_ID,
			PointerGetDatum(syncsub_derive_id(command->id, i + 1)));
	}
}

static void
add_decider_context(void *arg)
{
	errcontext("events returned by the decider");
}

static SyncsubBatch
decide(const SyncsubCommand *command, const History *history)
{
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = add_decider_context};
	Jsonb *events = syncsub_call_decider(
		command->decider.oid,
		command->decider.takes_history ?
			syncsub_row_array(history->rows, history->count) :
			PointerGetDatum(command->stream_id),
		command->command);
	SyncsubBatch batch = {0};

	error_context_stack = &context;
	if (events)
		batch = syncsub_parse_events(events);
	if (command->id)
		derive_ids(command, &batch);
	error_context_stack = context.previous;
	return batch;
}

/* Returns false if the command has to be tried again. */
static bool
try_command(Attempt *attempt)
{
	const SyncsubCommand *command = attempt->command;
	SyncsubWrite *write = &attempt->write;
	SyncsubAppend *append = &write->append;
	TransactionId open_writer = InvalidTransactionId;
	SyncsubEvent stored;

	read_history(attempt);
	if (command->id && find_event(command, 1, &stored, &open_writer))
	{
		if (TransactionIdIsValid(open_writer))
		{
			syncsub_append_unlock_and_wait(&append->locks, open_writer);
			return false;
		}
		return_stored(attempt, &stored);
		syncsub_append_unlock(&append->locks);
		return true;
	}

	if (command->stream_id)
		check_stream(command, &append->locks.stream);
	if (!command->decider.takes_history)
		syncsub_require_projections(command->stream_id);
	syncsub_append_set_events(append, decide(command, &attempt->history));
	if (append->batch.count == 0)
	{
		syncsub_append_unlock(&append->locks);
		syncsub_last_position_set(0);
		return true;
	}

	write->route = SYNCSUB_ATOMIC;
	write->side_effect = command->side_effect;
	syncsub_write(write);
	attempt->met_conflict = append->outdated;
	if (append->outdated)
		return false;
	if (command->id && write->stored)
		syncsub_fingerprint_store(&append->batch, attempt->fingerprint);

	/* If the decider's own ids made this a retry, the stored events count. */
	for (int i = 0; i < append->batch.count; i++)
	{
		if (write->stored ||
			syncsub_ids_fetch(&append->batch.events[i], &open_writer))
			command->sink(&append->batch.events[i], command->sink_arg);
	}
	return true;
}

void
syncsub_run_command(const SyncsubCommand *command)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub decision", ALLOCSET_DEFAULT_SIZES);
	Attempt attempt;
	MemoryContext caller;

	if (!command->decider.takes_history &&
		(command->query || command->after_version > 0))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a decider that takes a stream's id cannot be used with %s",
				   command->query ? "a query" : "after_version"));
	attempt.command = command;
	attempt.query = command->query ?
						syncsub_parse_query(command->query, "query") :
						NULL;
	attempt.fingerprint = command->id ? syncsub_fingerprint(command->command,
															attempt.query) :
										NULL;
	attempt.met_conflict = false;

	syncsub_refuse_on_replica("writing");
	syncsub_refuse_during_restore("writing");
	syncsub_writers_lock_shared();
	caller = MemoryContextSwitchTo(context);
	if (!command->decider.takes_history && syncsub_queue_is_active())
		syncsub_deliver_due();
	while (!try_command(&attempt))
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
