/*-------------------------------------------------------------------------
 *
 * forget_later.c
 *	  Putting a stream's repeated resets off until the end of the statement.
 *
 * One SELECT may redact each event of a stream.  To replay the stream after
 * each would take cubic time, since the transaction cannot remove the old
 * versions of the projection's rows.  So the stream is reset after the first
 * redaction, and then once more.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "tcop/pquery.h"

#include "pg/compat.h"
#include "pg/datum.h"
#include "subscription/cache.h"
#include "write/forget.h"
#include "write/forget_later.h"

typedef struct Entry
{
	text *stream;
	bool owed;
} Entry;

/* The streams of one statement, in its executor's memory. */
static MemoryContext owner = NULL;
static HTAB *streams = NULL;
static List *owed = NIL;

static ExecutorRun_hook_type previous_hook = NULL;

static void
forget_statement(void *arg)
{
	owner = NULL;
	owed = NIL;
}

static void
settle(void *arg)
{
	while (owed != NIL)
	{
		Entry *entry = llast(owed);
		SyncsubForget forget = syncsub_forget_begin(entry->stream);

		entry->owed = false;
		owed = list_delete_last(owed);
		syncsub_forget_finish(&forget, false);
	}
}

static void
run_executor(QueryDesc *query, ScanDirection direction,
			 uint64 count SYNCSUB_EXECUTE_ONCE_PARAMETER)
{
	(previous_hook ? previous_hook : standard_ExecutorRun)(
		query, direction, count SYNCSUB_EXECUTE_ONCE);
	if (unlikely(owed != NIL) && query->estate->es_query_cxt == owner)
		syncsub_cache_with_pin(settle, NULL);
}

void
syncsub_forget_later_init(void)
{
	previous_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
}

/* Only for a portal's own query do we know that the hook will see its end. */
static bool
adopt(MemoryContext statement)
{
	MemoryContextCallback *callback;

	if (owner != NULL || ActivePortal == NULL ||
		ActivePortal->queryDesc == NULL ||
		ActivePortal->queryDesc->estate == NULL ||
		ActivePortal->queryDesc->estate->es_query_cxt != statement)
		return false;
	streams = syncsub_text_table("syncsub erased streams", sizeof(Entry));
	callback = palloc(sizeof(MemoryContextCallback));
	*callback = (MemoryContextCallback){.func = forget_statement};
	MemoryContextRegisterResetCallback(statement, callback);
	owner = statement;
	return true;
}

bool
syncsub_forget_later(MemoryContext statement, const text *stream)
{
	MemoryContext caller = MemoryContextSwitchTo(statement);
	bool found = false;

	if (owner == statement || adopt(statement))
	{
		Entry *entry = hash_search(streams, &stream, HASH_ENTER, &found);

		if (!found)
			*entry = (Entry){DatumGetTextPCopy(PointerGetDatum(stream))};
		else if (!entry->owed)
			owed = lappend(owed, entry);
		entry->owed = found;
	}
	MemoryContextSwitchTo(caller);
	return found;
}
