/*-------------------------------------------------------------------------
 *
 * worker_start.c
 *	  Making sure that a background worker is there when there is work.
 *
 * The worker holds the worker lock for as long as it serves its database.  A
 * transaction that makes work first takes the shared request lock, and then
 * checks the worker lock.  A worker that wants to exit first releases the
 * worker lock, and then checks the request lock and for work.  So one of the
 * two always sees the other.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/timestamp.h"

#include "pg/lock.h"
#include "pg/sleep.h"
#include "subscription/cache.h"
#include "subscription/worker_start.h"

/* A launch is waited for this long, and after a failure the next is put off. */
#define LAUNCH_MS 200
#define RELAUNCH_MS 1000

bool
syncsub_worker_is_running(void)
{
	return syncsub_lock_is_taken(SYNCSUB_LOCK_WORKER, 0);
}

bool
syncsub_worker_is_requested(void)
{
	return syncsub_lock_is_taken(SYNCSUB_LOCK_WORKER_REQUEST, 0);
}

bool
syncsub_worker_try_lock(void)
{
	LOCKTAG tag = syncsub_lock_tag(SYNCSUB_LOCK_WORKER, 0);

	return LockAcquire(&tag, ExclusiveLock, true, true) !=
		   LOCKACQUIRE_NOT_AVAIL;
}

void
syncsub_worker_unlock(void)
{
	LOCKTAG tag = syncsub_lock_tag(SYNCSUB_LOCK_WORKER, 0);

	(void) LockRelease(&tag, ExclusiveLock, true);
}

/*
 * A worker is not restarted: its database may be gone, and a write starts
 * another.
 */
bool
syncsub_worker_launch(Oid database)
{
	BackgroundWorker worker = {
		.bgw_name = "syncsub worker",
		.bgw_type = "syncsub worker",
		.bgw_flags = BGWORKER_SHMEM_ACCESS |
					 BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "syncsub",
		.bgw_function_name = "syncsub_worker_main",
		.bgw_main_arg = ObjectIdGetDatum(database),
	};

	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

/* Waiting for the worker keeps others from using up the slots meanwhile. */
static bool
launch_and_wait(void)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													   LAUNCH_MS);

	if (!syncsub_worker_launch(MyDatabaseId))
	{
		ereport(
			LOG, errmsg("could not start a syncsub worker"),
			errhint("You might need to increase \"max_worker_processes\"."));
		return false;
	}
	while (!syncsub_worker_is_running())
	{
		if (!syncsub_sleep_before(deadline))
			return false;
	}
	return true;
}

void
syncsub_worker_request(void)
{
	static TimestampTz next_launch = 0;
	LOCKTAG launch = syncsub_lock_tag(SYNCSUB_LOCK_WORKER_LAUNCH, 0);

	if (!IsUnderPostmaster || IsBinaryUpgrade)
		return;
	syncsub_lock_until_end(SYNCSUB_LOCK_WORKER_REQUEST, 0);
	if (syncsub_worker_is_running() || GetCurrentTimestamp() < next_launch ||
		LockAcquire(&launch, ExclusiveLock, false, true) ==
			LOCKACQUIRE_NOT_AVAIL)
		return;
	if (!syncsub_worker_is_running() && !launch_and_wait())
		next_launch = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
												  RELAUNCH_MS);
	(void) LockRelease(&launch, ExclusiveLock, false);
}

void
syncsub_worker_request_if_needed(void)
{
	if (syncsub_cache()->background != NIL)
		syncsub_worker_request();
}
