/*-------------------------------------------------------------------------
 *
 * syncsub.c
 *	  Loading the library.
 *
 * The other modules are in a folder for each layer.  A file includes headers
 * from its own folder and from those below it in this list, which scripts/lint
 * reads.
 *
 *     api/           every function that SQL can call
 *     worker/        the background processes
 *     timer/         scheduling timers, and firing them
 *     write/         whole operations on events: write, decide, wait, erase
 *     pull/          consumers outside the database: receive, ack, nack
 *     replay/        feeding stored events to a subscription, in batches
 *     delivery/      which handler gets which event, in what order
 *     subscription/  the subscriptions' tables, cache, handlers and filters
 *     pool/          calling for workers, and sharing them, in shared memory
 *     store/         the tables of events: versions, positions, the head
 *     event/         events and queries in memory, and their JSON
 *     pg/            wrappers for PostgreSQL; finding and checking our objects
 *
 * A stream's version is checked in store/append.c, the head is computed in
 * store/head.c, and delivery/deliver.c calls handlers through
 * subscription/handler.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "delivery/queue.h"
#include "pool/shared.h"
#include "store/btree_leaf.h"
#include "worker/launcher.h"
#include "write/forget_later.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	DefineCustomIntVariable(
		"syncsub.max_depth",
		"Sets how long a chain of events appended by handlers may grow.", NULL,
		&syncsub_max_depth, 32, 0, 1000000, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"syncsub.btree_shortcuts",
		"Lets appends read and write B-tree leaf pages directly.", NULL,
		&syncsub_btree_shortcuts, true, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"syncsub.max_workers",
		"Sets how many workers feed subscriptions, in all databases together.",
		NULL, &syncsub_max_workers, 4, 1, SYNCSUB_MAX_WORKERS, PGC_SIGHUP, 0,
		NULL, NULL, NULL);
	MarkGUCPrefixReserved("syncsub");
	syncsub_forget_later_init();

	if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
		syncsub_register_launcher();
}
