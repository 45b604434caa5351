/*-------------------------------------------------------------------------
 *
 * decide.c
 *	  Deciding on a command: read, decide and write in one call.
 *
 * A stream's lock is kept from before the read until the append has taken it
 * over.  With no uncommitted row at the stream's end, that amounts to holding
 * the stream a little earlier than an append would, and no decision is wasted.
 *
 * A boundary cannot be locked like that, as no user's code may run under a
 * gate.  There the append is conditional, and a conflict means deciding again.
 * Those who meet one line up on the names in their query, and deciders with any
 * of those names then line up behind them, so that each gets through.
 *
 * A command's id is locked from the look for its events until their insertion.
 * The look follows the read, so a repeat never decides on the original's
 * events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "delivery/callback.h"
#include "write/decide.h"
#include "pg/contract.h"
#include "event/id.h"
#include "write/last_position.h"
#include "event/parse.h"
#include "store/idempotency.h"
#include "write/write.h"
#include "store/writers_lock.h"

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

	bool met_conflict;
	SyncsubHandover locks;
	SyncsubStream stream;
	History history;
	int64 read_up_to;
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
		add_row(history, syncsub_row_from_slot(scan.slot));
	syncsub_scan_end(&scan);
	UnregisterSnapshot(snapshot);
}

static int
compare_keys(const void *a, const void *b)
{
	return (*(const uint64 *) a > *(const uint64 *) b) -
		   (*(const uint64 *) a < *(const uint64 *) b);
}

/* Lining up is only for fairness, so the first few names are enough. */
static int
find_queues(const SyncsubQuery *query, uint64 *keys, int limit)
{
	int count = 0;

	for (int i = 0; i < query->count && count < limit; i++)
	{
		const SyncsubQueryItem *item = &query->items[i];
		const SyncsubNames *names = item->tags.count > 0 ? &item->tags :
														   &item->types;

		if (names->count == 0)
			keys[count++] = 0;
		for (int n = 0; n < names->count && count < limit; n++)
			keys[count++] = syncsub_lock_key(DatumGetTextPP(names->names[n]));
	}
	qsort(keys, count, sizeof(uint64), compare_keys);
	return count;
}

static void
line_up(Attempt *attempt)
{
	uint64 keys[SYNCSUB_MAX_HANDOVER - 1];
	int count = find_queues(attempt->query, keys, lengthof(keys));
	bool contended = attempt->met_conflict;

	/* The first in line could be waiting for a transaction that has written. */
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	for (int i = 0; i < count && !contended; i++)
		contended = syncsub_lock_is_taken(SYNCSUB_LOCK_DECIDER_QUEUE, keys[i]);
	for (int i = 0; i < count && contended; i++)
		syncsub_handover_lock(&attempt->locks, SYNCSUB_LOCK_DECIDER_QUEUE,
							  keys[i]);
}

static void
read_history(Attempt *attempt)
{
	const SyncsubCommand *command = attempt->command;

	attempt->history = (History){.rows = palloc(sizeof(Datum) * 16),
								 .capacity = 16};
	if (attempt->query == NULL)
	{
		syncsub_stream_lock(&attempt->stream, command->stream_id);
		attempt->locks = (SyncsubHandover){
			1, {SYNCSUB_LOCK_STREAM}, {attempt->stream.key}};
		read_stream(command, &attempt->history);
		return;
	}

	line_up(attempt);
	attempt->read_up_to = syncsub_dcb_read_matches(
		attempt->query, 0, PG_INT64_MAX, add_to_history, &attempt->history);
	if (command->id)
		syncsub_handover_lock(
			&attempt->locks, SYNCSUB_LOCK_FIRST_ID,
			syncsub_lock_key(syncsub_derive_id(command->id, 1)));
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
return_stored(const SyncsubCommand *command, SyncsubEvent *event)
{
	TransactionId open_writer;
	int n = 1;

	if (event->nulls[EVENT_STREAM] ?
			command->stream_id != NULL :
			command->stream_id == NULL ||
				!syncsub_text_equal(event->values[EVENT_STREAM],
									PointerGetDatum(command->stream_id)))
		ereport(ERROR, errcode(ERRCODE_SYNCSUB_ID_USED),
				errmsg("command id \"%s\" is already used",
					   text_to_cstring(command->id)),
				errdetail("A command on another stream has it."));
	do
	{
		command->sink(event, command->sink_arg);
		syncsub_last_position_set(DatumGetInt64(event->values[EVENT_POSITION]));
	} while (find_event(command, ++n, event, &open_writer));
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
blame_decider(void *arg)
{
	errcontext("events returned by the decider");
}

/* Decides, and sets up the append on the condition that this implies. */
static void
decide(Attempt *attempt, SyncsubAppend *append)
{
	const SyncsubCommand *command = attempt->command;
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = blame_decider};
	const History *history = &attempt->history;
	CommandId before = GetCurrentCommandId(false);
	SyncsubBatch batch = {0};
	Jsonb *events;

	if (attempt->query == NULL)
		syncsub_stream_check_snapshot(&attempt->stream);

	events = syncsub_call_decider(
		command->decider, syncsub_row_array(history->rows, history->count),
		command->command);
	error_context_stack = &context;
	if (events)
		batch = syncsub_parse_events(events);
	if (command->id)
		derive_ids(command, &batch);
	error_context_stack = context.previous;

	syncsub_append_init(append, command->stream_id, batch);
	append->decision = &attempt->locks;
	append->fail_if_match = attempt->query;
	append->after_position = attempt->read_up_to;
	if (command->stream_id)
		append->expected_version = attempt->stream.version;

	/* If the decider has written nothing, the stream ends where it did. */
	if (command->stream_id && before == GetCurrentCommandId(false))
		append->known_stream = &attempt->stream;
}

/* Returns false if the command has to be tried again. */
static bool
try_command(Attempt *attempt)
{
	const SyncsubCommand *command = attempt->command;
	TransactionId open_writer = InvalidTransactionId;
	SyncsubEvent stored;
	SyncsubWrite write;

	read_history(attempt);
	if (command->id && find_event(command, 1, &stored, &open_writer))
	{
		if (!TransactionIdIsValid(open_writer))
			return_stored(command, &stored);
		syncsub_handover_release(&attempt->locks);
		if (TransactionIdIsValid(open_writer))
			syncsub_wait_for_transaction(open_writer);
		return !TransactionIdIsValid(open_writer);
	}

	decide(attempt, &write.append);
	if (write.append.batch.count == 0)
	{
		syncsub_handover_release(&attempt->locks);
		syncsub_last_position_set(0);
		return true;
	}

	write.route = SYNCSUB_ATOMIC;
	write.side_effect = command->side_effect;
	syncsub_write(&write);
	attempt->met_conflict = write.append.outdated;
	if (write.append.outdated)
		return false;

	/* If the decider's own ids made this a retry, the stored events count. */
	for (int i = 0; i < write.append.batch.count; i++)
	{
		if (write.stored ||
			syncsub_ids_fetch(&write.append.batch.events[i], &open_writer))
			command->sink(&write.append.batch.events[i], command->sink_arg);
	}
	return true;
}

void
syncsub_run_command(const SyncsubCommand *command)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub decision", ALLOCSET_DEFAULT_SIZES);
	Attempt attempt = {.command = command};
	MemoryContext caller;

	if (command->query)
		attempt.query = syncsub_parse_query(command->query, "query");

	syncsub_writers_lock_shared();
	caller = MemoryContextSwitchTo(context);
	while (!try_command(&attempt))
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
