/*-------------------------------------------------------------------------
 *
 * xact.c
 *	  Catching errors, committing from within a procedure, and making commits
 *	  durable.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "executor/spi.h"
#include "tcop/pquery.h"
#include "utils/resowner.h"

#include "pg/xact.h"

/* Copies the error that is being caught, and clears the error state. */
static ErrorData *
take_error(MemoryContext context)
{
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	return error;
}

static ErrorData *
unless_canceled(ErrorData *error)
{
	if (error && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error;
}

ErrorData *
syncsub_try_even_if_canceled(void (*function)(void *), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		function(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		error = take_error(context);
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return error;
}

ErrorData *
syncsub_try(void (*function)(void *), void *arg)
{
	return unless_canceled(syncsub_try_even_if_canceled(function, arg));
}

void
syncsub_require_read_committed(const char *what)
{
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s needs isolation level READ COMMITTED", what));
}

void
syncsub_procedure_begin(void)
{
	SPI_connect_ext(SPI_OPT_NONATOMIC);
}

void
syncsub_procedure_end(void)
{
	SPI_finish();
}

/* The transaction has just begun, and has taken no snapshot yet. */
static void
begin_at(int isolation)
{
	XactIsoLevel = isolation;
	EnsurePortalSnapshotExists();
}

void
syncsub_commit(int isolation)
{
	SPI_commit();
	begin_at(isolation);
}

ErrorData *
syncsub_try_commit(void (*function)(void *), void *arg, int next_isolation)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = syncsub_try(function, arg);

	if (error)
		SPI_rollback();
	else
	{
		PG_TRY();
		{
			SPI_commit();
		}
		PG_CATCH();
		{
			/* SPI has rolled back, and has begun the next transaction. */
			error = take_error(context);
		}
		PG_END_TRY();
	}
	begin_at(error ? XACT_READ_COMMITTED : next_isolation);
	return unless_canceled(error);
}

void
syncsub_flush_wal(void)
{
	XLogRecPtr end = GetXLogInsertRecPtr();

	/*
	 * That is where the next record begins, which may be past a new page's
	 * header.
	 */
	if (XLogSegmentOffset(end, wal_segment_size) == SizeOfXLogLongPHD)
		end -= SizeOfXLogLongPHD;
	else if (end % XLOG_BLCKSZ == SizeOfXLogShortPHD)
		end -= SizeOfXLogShortPHD;
	XLogFlush(end);
}

/* A commit waits only if the transaction has an ID and has written WAL. */
void
syncsub_commit_like_a_write(void)
{
	char nothing = 0;

	(void) GetTopTransactionId();
	if (!XLogRecPtrIsInvalid(XactLastRecEnd))
		return;
	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	(void) XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}
