/*-------------------------------------------------------------------------
 *
 * syncsub.c
 *	  Loading the library.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "delivery/queue.h"
#include "worker/launcher.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	DefineCustomIntVariable(
		"syncsub.max_depth",
		"Sets how long a chain of events appended by handlers may grow.", NULL,
		&syncsub_max_depth, 32, 0, 1000000, PGC_USERSET, 0, NULL, NULL, NULL);
	MarkGUCPrefixReserved("syncsub");

	if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
		syncsub_register_launcher();
}
