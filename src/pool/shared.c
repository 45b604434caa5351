/*-------------------------------------------------------------------------
 *
 * shared.c
 *	  The state that sessions, workers and the launcher share.
 *
 * It is small enough for the shared memory that the server keeps spare, so the
 * library need not be preloaded.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "pool/shared.h"

#define POOL_NAME "syncsub pool"

/*
 * The postmaster starts a launcher again this long after it was killed, or the
 * server crashed.
 */
#define RESTART_SECONDS 1

#define SOON_MS 10000

int syncsub_max_workers = 4;
SyncsubPool *syncsub_pool = NULL;

void
syncsub_pool_attach(void)
{
	SyncsubPool *pool;
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	pool = ShmemInitStruct(POOL_NAME " " SYNCSUB_VERSION, sizeof(SyncsubPool),
						   &found);
	if (!found)
	{
		memset(pool, 0, sizeof(SyncsubPool));
		pool->revisit_at = SYNCSUB_NEVER;
		LWLockInitialize(&pool->lock, LWLockNewTrancheId());
	}
	LWLockRelease(AddinShmemInitLock);
	LWLockRegisterTranche(pool->lock.tranche, POOL_NAME);
	syncsub_pool = pool;
}

void
syncsub_pool_lock(void)
{
	LWLockAcquire(&syncsub_pool->lock, LW_EXCLUSIVE);
}

void
syncsub_pool_unlock(void)
{
	LWLockRelease(&syncsub_pool->lock);
}

/*
 * A worker is not restarted by the postmaster, because its database may be gone
 * by then.
 */
void
syncsub_pool_describe(BackgroundWorker *process, bool launcher)
{
	*process = (BackgroundWorker){
		.bgw_flags = BGWORKER_SHMEM_ACCESS |
					 BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = launcher ? RESTART_SECONDS : BGW_NEVER_RESTART,
		.bgw_library_name = "syncsub",
	};
	strlcpy(process->bgw_type, launcher ? "syncsub launcher" : "syncsub worker",
			BGW_MAXLEN);
	strlcpy(process->bgw_name, process->bgw_type, BGW_MAXLEN);
	strlcpy(process->bgw_function_name,
			launcher ? "syncsub_launcher_main" : "syncsub_worker_main",
			BGW_MAXLEN);
}

/*
 * Frees the entry that is due last, unless that is soon.  All databases are
 * looked at again by then.
 */
static SyncsubDatabase *
evict(void)
{
	TimestampTz latest = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													 SOON_MS);
	SyncsubDatabase *found = NULL;

	for (int i = 0; i < syncsub_pool->used_databases; i++)
	{
		SyncsubDatabase *database = &syncsub_pool->databases[i];

		if (database->workers == 0 && database->due_at > latest)
		{
			found = database;
			latest = database->due_at;
		}
	}
	if (found)
		syncsub_pool->revisit_at = Min(syncsub_pool->revisit_at, latest);
	return found;
}

SyncsubDatabase *
syncsub_pool_database(Oid oid)
{
	SyncsubDatabase *unused = NULL;

	for (int i = 0; i < syncsub_pool->used_databases; i++)
	{
		SyncsubDatabase *database = &syncsub_pool->databases[i];

		if (database->oid == oid)
			return database;
		if (unused == NULL && database->workers == 0 &&
			database->due_at == SYNCSUB_NEVER)
			unused = database;
	}
	if (unused == NULL)
		unused = syncsub_pool->used_databases < SYNCSUB_MAX_DATABASES ?
					 &syncsub_pool->databases[syncsub_pool->used_databases++] :
					 evict();
	if (unused)
		*unused = (SyncsubDatabase){.oid = oid, .due_at = SYNCSUB_NEVER};
	return unused;
}

SyncsubSeat *
syncsub_pool_idle_worker(const SyncsubDatabase *database)
{
	foreach_seat(seat)
	{
		if (seat->database == database && seat->busy_since == 0 &&
			!seat->leaving)
			return seat;
	}
	return NULL;
}

void
syncsub_pool_set_due(SyncsubDatabase *database, TimestampTz time)
{
	SyncsubSeat *idle;

	if (time >= database->due_at && syncsub_pool->launcher)
		return;
	database->due_at = Min(database->due_at, time);
	idle = syncsub_pool_idle_worker(database);
	if (idle && idle->latch)
		SetLatch(idle->latch);
	if (idle == NULL || syncsub_pool->launcher == NULL)
		syncsub_pool_wake_launcher();
}

void
syncsub_pool_wake_launcher(void)
{
	BackgroundWorker launcher;

	if (syncsub_pool->launcher)
	{
		SetLatch(syncsub_pool->launcher);
		return;
	}
	if (GetCurrentTimestamp() < syncsub_pool->launcher_due_at)
		return;
	syncsub_pool_describe(&launcher, true);
	syncsub_pool->out_of_slots = !RegisterDynamicBackgroundWorker(&launcher,
																  NULL);
	syncsub_pool->launcher_due_at = GetCurrentTimestamp() +
									RESTART_SECONDS * USECS_PER_SEC;
}
