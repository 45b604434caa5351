/*-------------------------------------------------------------------------
 *
 * ddl_guard.h
 *	  Checking what users add to the extension's tables.
 *
 * These run for any DDL, even between installing a new version's files and
 * updating the extension, so they call syncsub_extension() only for a restore.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_DDL_GUARD_H
#define SYNCSUB_STORE_DDL_GUARD_H

#include "nodes/nodes.h"

extern void syncsub_guard_before_ddl(Node *statement);
extern void syncsub_guard_after_ddl(Node *statement);

#endif /* SYNCSUB_STORE_DDL_GUARD_H */
