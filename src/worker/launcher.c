/*-------------------------------------------------------------------------
 *
 * launcher.c
 *	  The process that starts workers.
 *
 * It gives each free seat to the database that has been due for longest.  When
 * there is none, it asks for one, and a worker whose turn is over leaves.  It
 * also sends away the workers of a database that somebody wants to drop, rename
 * or copy.
 *
 * Unless the library is preloaded, it exits when there is nothing to do.  While
 * there is, the postmaster starts it again after a crash, and it has every
 * database looked at.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/sleep.h"
#include "pool/shared.h"
#include "worker/launcher.h"

/* How often it looks while there are workers, or a database is waiting. */
#define TICK_MS 25

/* A database that lets no worker in is tried again after this long. */
#define CLOSED_MS 250

/* A worker that is not there after this long could not be started. */
#define START_MS 10000

static bool preloaded = false;

/* The databases that are still to be looked at, since the server started. */
static List *unvisited = NIL;

extern PGDLLEXPORT void syncsub_launcher_main(Datum arg);

void
syncsub_register_launcher(void)
{
	BackgroundWorker launcher;

	preloaded = true;
	syncsub_pool_describe(&launcher, true);
	RegisterBackgroundWorker(&launcher);
}

/*
 * Returns copies of the rows of pg_database, but for those that are half
 * dropped.
 */
static List *
list_databases(void)
{
	MemoryContext context = CurrentMemoryContext;
	List *databases = NIL;
	Relation table;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	MemoryContextSwitchTo(context);
	table = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(table, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		if (((Form_pg_database) GETSTRUCT(tuple))->datconnlimit >= -1)
			databases = lappend(databases, GETSTRUCT(heap_copytuple(tuple)));
	}
	table_endscan(scan);
	table_close(table, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
	return databases;
}

static Form_pg_database
find_database(Oid oid)
{
	ListCell *cell;

	foreach(cell, list_databases())
	{
		if (((Form_pg_database) lfirst(cell))->oid == oid)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Tells whether somebody is dropping, renaming or copying the database, or is
 * waiting to.
 */
static bool
is_locked(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) ==
		LOCKACQUIRE_NOT_AVAIL)
		return true;
	(void) LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

static void
visit_databases(TimestampTz now)
{
	SyncsubDatabase *entry;
	ListCell *cell;
	bool begin;

	syncsub_pool_lock();
	if (syncsub_pool->revisit_at <= now)
	{
		syncsub_pool->revisit_at = SYNCSUB_NEVER;
		syncsub_pool->all_visited = false;
	}
	begin = unvisited == NIL && !syncsub_pool->all_visited;
	syncsub_pool->all_visited |= begin;
	syncsub_pool_unlock();

	foreach(cell, begin ? list_databases() : NIL)
	{
		Form_pg_database database = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		if (database->datallowconn && !database->datistemplate)
			unvisited = lappend_oid(unvisited, database->oid);
		MemoryContextSwitchTo(caller);
	}

	syncsub_pool_lock();
	while (unvisited != NIL &&
		   (entry = syncsub_pool_database(llast_oid(unvisited))) != NULL)
	{
		syncsub_pool_set_due(entry, now);
		unvisited = list_delete_last(unvisited);
	}
	syncsub_pool_unlock();
}

static void
free_seat(SyncsubSeat *seat)
{
	seat->database->workers--;
	*seat = (SyncsubSeat){0};
}

static void
watch_workers(TimestampTz now)
{
	foreach_seat(seat)
	{
		Oid database;

		syncsub_pool_lock();
		if (seat->database && seat->latch == NULL &&
			TimestampDifferenceExceeds(seat->launched_at, now, START_MS))
			free_seat(seat);
		database = seat->database ? seat->database->oid : InvalidOid;
		syncsub_pool_unlock();
		if (!OidIsValid(database) || !is_locked(database))
			continue;

		/* Only we fill seats, so this is the same worker or none. */
		syncsub_pool_lock();
		if (seat->latch)
		{
			seat->leaving = true;
			seat->give_way = seat->subscription != 0;
			SetLatch(seat->latch);
		}
		syncsub_pool_unlock();
	}
}

/*
 * Returns the database that is first in line, due or not.  The caller has the
 * lock.
 */
static SyncsubDatabase *
first_in_line(void)
{
	SyncsubDatabase *first = NULL;

	for (int i = 0; i < syncsub_pool->used_databases; i++)
	{
		SyncsubDatabase *database = &syncsub_pool->databases[i];

		if (database->due_at < (first ? first->due_at : SYNCSUB_NEVER) &&
			database->workers < syncsub_max_workers &&
			syncsub_pool_idle_worker(database) == NULL)
			first = database;
	}
	return first;
}

/* Returns NULL if the pool is full. The caller has the lock. */
static SyncsubSeat *
find_free_seat(void)
{
	SyncsubSeat *found = &syncsub_pool->seats[syncsub_pool->used_seats];
	int taken = 0;

	foreach_seat(seat)
	{
		taken += seat->database != NULL;
		if (seat->database == NULL)
			found = seat;
	}
	return taken < syncsub_max_workers ? found : NULL;
}

/* The caller has the lock. */
static bool
start_worker(SyncsubDatabase *database, SyncsubSeat *seat, TimestampTz now)
{
	int number = (int) (seat - syncsub_pool->seats);
	BackgroundWorker worker;

	syncsub_pool_describe(&worker, false);
	worker.bgw_main_arg = Int32GetDatum(number);
	memcpy(worker.bgw_extra, &now, sizeof(now));
	syncsub_pool->out_of_slots = !RegisterDynamicBackgroundWorker(&worker,
																  NULL);
	if (syncsub_pool->out_of_slots)
		return false;
	*seat = (SyncsubSeat){.database = database, .launched_at = now};
	database->workers++;
	syncsub_pool->used_seats = Max(syncsub_pool->used_seats, number + 1);
	return true;
}

/*
 * Unless a worker is leaving already, has one make room.  The caller has the
 * lock.
 */
static void
ask_for_seat(SyncsubDatabase *database)
{
	foreach_seat(seat)
	{
		if (seat->leaving && seat->subscription == 0)
			return;
	}
	syncsub_pool->starved = database;
	foreach_seat(seat)
	{
		if (seat->latch && seat->busy_since == 0)
			SetLatch(seat->latch);
	}
}

/* Starts a worker if one is needed, and returns when to go on. */
static TimestampTz
launch(TimestampTz now)
{
	TimestampTz next = TimestampTzPlusMilliseconds(now, TICK_MS);
	SyncsubDatabase *database;
	SyncsubDatabase seen = {.due_at = SYNCSUB_NEVER};
	SyncsubSeat *seat;
	Form_pg_database row = NULL;
	bool open = true;

	syncsub_pool_lock();
	database = first_in_line();
	if (database)
		seen = *database;
	if (seen.due_at > now)
		syncsub_pool->starved = NULL;
	seat = find_free_seat();
	syncsub_pool_unlock();
	if (seen.due_at > now)
		return seen.due_at;

	/* A worker would wait for the lock in its seat, or fail to connect. */
	if (is_locked(seen.oid))
		open = false;
	else if (seat)
	{
		row = find_database(seen.oid);
		open = row && row->datallowconn;
		if (row == NULL)
			next = SYNCSUB_NEVER;
	}

	syncsub_pool_lock();
	if (database->oid != seen.oid || database->due_at > now)
		next = now;
	else if (!open)
	{
		database->due_at = Max(next,
							   TimestampTzPlusMilliseconds(now, CLOSED_MS));
		next = now;
	}
	else if (seat && start_worker(database, seat, now))
	{
		syncsub_pool->starved = NULL;
		next = now;
	}
	else
		ask_for_seat(database);
	syncsub_pool_unlock();
	return next;
}

static void
resign(int code, Datum arg)
{
	syncsub_pool_lock();
	if (syncsub_pool->launcher == MyLatch)
		syncsub_pool->launcher = NULL;
	syncsub_pool->all_visited &= unvisited == NIL;
	syncsub_pool_unlock();
}

/* Returns false if there is a launcher already. */
static bool
take_office(void)
{
	bool vacant;

	syncsub_pool_attach();
	syncsub_pool_lock();
	vacant = syncsub_pool->launcher == NULL;
	if (vacant)
	{
		syncsub_pool->launcher = MyLatch;
		syncsub_pool->launcher_due_at = 0;
	}
	syncsub_pool_unlock();
	return vacant;
}

/*
 * Returns how many workers there are, or -1 if we have resigned for lack of
 * work.
 */
static int
count_workers_or_resign(void)
{
	int count = 0;

	syncsub_pool_lock();
	foreach_seat(seat)
		count += seat->database != NULL;
	if (count == 0 && !preloaded && syncsub_pool->all_visited &&
		unvisited == NIL && syncsub_pool->revisit_at == SYNCSUB_NEVER &&
		first_in_line() == NULL)
	{
		syncsub_pool->launcher = NULL;
		count = -1;
	}
	syncsub_pool_unlock();
	return count;
}

void
syncsub_launcher_main(Datum arg)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "syncsub launcher", ALLOCSET_DEFAULT_SIZES);
	bool reported = false;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	if (!take_office())
		return;
	on_shmem_exit(resign, 0);

	MemoryContextSwitchTo(context);
	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		TimestampTz next;
		int workers;

		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		visit_databases(now);
		watch_workers(now);
		next = launch(now);
		if (syncsub_pool->out_of_slots && !reported)
		{
			ereport(
				LOG, errmsg("could not start a syncsub worker"),
				errhint(
					"You might need to increase \"max_worker_processes\"."));
			reported = true;
		}
		workers = count_workers_or_resign();
		if (workers < 0)
			return;
		if (workers > 0)
			next = Min(next, TimestampTzPlusMilliseconds(now, TICK_MS));
		MemoryContextReset(context);
		syncsub_sleep_until(next);
	}
}
