/*-------------------------------------------------------------------------
 *
 * last_position.c
 *	  Remembering the position at which the transaction's latest call ended.
 *
 * There is one entry for each open subtransaction that has made a call, so a
 * rollback to a savepoint brings back the position from before it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "write/last_position.h"

typedef struct LastCall
{
	int64 position;
	SubTransactionId subtransaction;
	struct LastCall *outer;
} LastCall;

static LastCall top_level = {.subtransaction = TopSubTransactionId};
static LastCall *latest = &top_level;

static void
end_transaction(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT &&
		event != XACT_EVENT_PREPARE)
		return;
	latest = &top_level;
	top_level.position = 0;
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId ended,
				   SubTransactionId parent, void *arg)
{
	LastCall *entry = latest;

	if (entry->subtransaction != ended ||
		(event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB))
		return;
	if (event == SUBXACT_EVENT_COMMIT_SUB)
	{
		if (entry->outer->subtransaction != parent)
		{
			entry->subtransaction = parent;
			return;
		}
		entry->outer->position = entry->position;
	}
	latest = entry->outer;
	pfree(entry);
}

void
syncsub_last_position_set(int64 position)
{
	static bool registered = false;

	if (unlikely(!registered))
	{
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
		registered = true;
	}
	if (latest->subtransaction != GetCurrentSubTransactionId())
	{
		LastCall *entry = MemoryContextAlloc(TopTransactionContext,
											 sizeof(LastCall));

		entry->subtransaction = GetCurrentSubTransactionId();
		entry->outer = latest;
		latest = entry;
	}
	latest->position = position;
}

int64
syncsub_last_position_get(void)
{
	return latest->position;
}
