/*-------------------------------------------------------------------------
 *
 * ddl_guard.h
 *	  Refusing DDL that would damage the extension's objects.
 *
 * The event trigger syncsub_guard is written in PL/pgSQL, and calls these
 * functions only for DDL that concerns the extension.  Other DDL thus never
 * loads the library.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_DDL_GUARD_H
#define SYNCSUB_PG_DDL_GUARD_H

#include "catalog/objectaddress.h"
#include "tcop/deparse_utility.h"

/* Call this before a statement that may name one of the objects. */
extern void syncsub_guard_before(void);

/*
 * Call this after a command has touched a member of the extension, or the
 * extension.
 */
extern void syncsub_guard_after(const CollectedCommand *command,
								ObjectAddress member);

/* Call this after a part of a table, such as an index, has been dropped. */
extern void syncsub_guard_after_drop(void);

#endif /* SYNCSUB_PG_DDL_GUARD_H */
