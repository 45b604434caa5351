/*-------------------------------------------------------------------------
 *
 * xact.c
 *	  The worker's transactions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "worker/xact.h"

bool
syncsub_worker_begin(void)
{
	MemoryContext context = CurrentMemoryContext;
	bool installed;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(context);
	XactIsoLevel = XACT_READ_COMMITTED;
	XactReadOnly = false;

	installed = syncsub_lock_extension() &&
				OidIsValid(syncsub_extension_current_schema());
	PushActiveSnapshot(GetTransactionSnapshot());
	return installed;
}

void
syncsub_worker_commit(const SyncsubHandler *handler)
{
	MemoryContext context = CurrentMemoryContext;

	PopActiveSnapshot();
	if (handler && OidIsValid(handler->owner))
		syncsub_commit_as(handler->owner, handler->search_path);
	else
		CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}
