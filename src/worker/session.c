/*-------------------------------------------------------------------------
 *
 * session.c
 *	  A worker's session and its transactions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "commands/async.h"
#include "commands/prepare.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/portal.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/extension.h"
#include "pg/timeout.h"
#include "worker/session.h"

static void
override(const char *name, const char *value)
{
	SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

/*
 * PostgreSQL goes by this role when somebody wants to end a process, as DROP
 * DATABASE WITH (FORCE) does.
 */
static void
pass_as_database_owner(void)
{
	HeapTuple tuple = SearchSysCache1(DATABASEOID,
									  ObjectIdGetDatum(MyDatabaseId));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	MyProc->roleId = ((Form_pg_database) GETSTRUCT(tuple))->datdba;
	ReleaseSysCache(tuple);
}

void
syncsub_session_connect(Oid database)
{
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	override("default_transaction_isolation", "read committed");
	override("default_transaction_read_only", "off");

	/*
	 * A handler that waits longer is put off.  In a deadlock, we notice first
	 * and so give way.
	 */
	override("lock_timeout", "500ms");
	override("deadlock_timeout", "50ms");
	if (SYNCSUB_HAS_TRANSACTION_TIMEOUT)
		override("transaction_timeout", "0");
}

static void
run_transaction(SyncsubSubscription *subscription,
				const SyncsubCommitter *committer, SyncsubWork work, void *arg)
{
	MemoryContext context = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(context);
	pass_as_database_owner();
	if (syncsub_lock_extension() &&
		OidIsValid(syncsub_extension_current_schema()))
	{
		if (subscription &&
			syncsub_handler_problem(&subscription->handler) == NULL)
			SetSessionAuthorization(
				subscription->handler.function.owner,
				superuser_arg(subscription->handler.function.owner));
		PushActiveSnapshot(GetTransactionSnapshot());
		work(arg);
		PopActiveSnapshot();
	}

	/* Deferred triggers run now, and must get the handler's rights. */
	if (committer && OidIsValid(committer->user))
		syncsub_commit_as(*committer);
	else
		CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

static ErrorData *
try_transaction(SyncsubSubscription *subscription,
				const SyncsubCommitter *committer, SyncsubWork work, void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		run_transaction(subscription, committer, work, arg);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(context);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return error;
}

ErrorData *
syncsub_session_try(SyncsubWork work, void *arg)
{
	return try_transaction(NULL, NULL, work, arg);
}

/* This is DISCARD ALL, but for the plans. An error here ends the worker. */
static void
discard_state(void)
{
	MemoryContext context = CurrentMemoryContext;

	HOLD_CANCEL_INTERRUPTS();
	StartTransactionCommand();
	XactIsoLevel = XACT_READ_COMMITTED;
	SetSessionAuthorization(BOOTSTRAP_SUPERUSERID, true);
	PushActiveSnapshot(GetTransactionSnapshot());
	PortalHashTableDeleteAll();
	ResetAllOptions();
	DropAllPreparedStatements();
	Async_UnlistenAll();
	LockReleaseAll(USER_LOCKMETHOD, true);
	ResetTempTableNamespace();
	ResetSequenceCaches();
	PopActiveSnapshot();
	CommitTransactionCommand();
	RESUME_CANCEL_INTERRUPTS();
	MemoryContextSwitchTo(context);
}

ErrorData *
syncsub_session_try_as(SyncsubSubscription *subscription,
					   const SyncsubCommitter *committer, SyncsubWork work,
					   void *arg, int *exceeded)
{
	ErrorData *error;

	if (subscription == NULL)
		syncsub_timeout_set(StatementTimeout);
	else if (subscription->async)
		syncsub_timeout_set(subscription->options.timeout_ms ==
									SYNCSUB_DEFAULT_TIMEOUT ?
								StatementTimeout :
								subscription->options.timeout_ms);
	error = try_transaction(subscription, committer, work, arg);
	*exceeded = syncsub_timeout_reset();
	discard_state();
	return error;
}
