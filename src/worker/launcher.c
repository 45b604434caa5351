/*-------------------------------------------------------------------------
 *
 * launcher.c
 *	  Starting the workers with the server, when the library is preloaded.
 *
 * Every database gets a worker, which leaves at once if it finds no work.  The
 * launcher then stays, asleep: only a background worker that is still there at
 * a crash is started again after it.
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
#include "tcop/tcopprot.h"
#include "utils/memutils.h"

#include "pg/sleep.h"
#include "subscription/worker_start.h"
#include "worker/launcher.h"

#define SLOT_WAIT_MS 100
#define FOREVER_MS 3600000

extern PGDLLEXPORT void syncsub_launcher_main(Datum arg);

void
syncsub_register_launcher(void)
{
	BackgroundWorker launcher = {
		.bgw_name = "syncsub launcher",
		.bgw_type = "syncsub launcher",
		.bgw_flags = BGWORKER_SHMEM_ACCESS |
					 BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = 5,
		.bgw_library_name = "syncsub",
		.bgw_function_name = "syncsub_launcher_main",
	};

	RegisterBackgroundWorker(&launcher);
}

static List *
list_databases(void)
{
	List *databases = NIL;
	Relation table;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	table = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(table, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (database->datallowconn && !database->datistemplate)
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(table, AccessShareLock);
	CommitTransactionCommand();
	return databases;
}

void
syncsub_launcher_main(Datum arg)
{
	ListCell *cell;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	foreach(cell, list_databases())
	{
		while (!syncsub_worker_launch(lfirst_oid(cell)))
			syncsub_sleep(SLOT_WAIT_MS);
	}
	for (;;)
		syncsub_sleep(FOREVER_MS);
}
