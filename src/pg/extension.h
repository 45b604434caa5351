/*-------------------------------------------------------------------------
 *
 * extension.h
 *	  Finding the extension's own objects, in whatever schema they are.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_EXTENSION_H
#define SYNCSUB_PG_EXTENSION_H

#include "storage/lockdefs.h"

#include "pg/shape.h"

typedef struct SyncsubExtension
{
	Oid schema;
	NameData schema_name;
	Oid owner; /* of the tables */
	Oid event_type;
	Oid event_array_type;
	Oid rels[SYNCSUB_NRELS];
} SyncsubExtension;

/*
 * Returns the current objects.  Raises 55000 if the extension is not installed,
 * or if its version is not the one that this library serves.
 */
extern const SyncsubExtension *syncsub_extension(void);

/*
 * Returns its schema if it is installed in our version, and otherwise
 * InvalidOid.
 */
extern Oid syncsub_extension_current_schema(void);

/* Tells whether our own install or update script is being run. */
extern bool syncsub_extension_script_is_running(void);

/* Locks a relation by name, so that a concurrent DROP cannot leave it stale. */
extern Oid syncsub_lock_relation(SyncsubRel rel, LOCKMODE mode);

/*
 * Keeps the extension from being dropped, and returns whether it exists.  DROP
 * EXTENSION locks it before any of its objects, so whoever does the same cannot
 * deadlock with that.
 */
extern bool syncsub_lock_extension(void);

/* Locks and opens a relation, and raises unless it has its shape. */
extern Relation syncsub_open(SyncsubRel rel, LOCKMODE mode);

/*
 * Raises unless a relation has its shape.  It is locked only for a first check.
 */
extern void syncsub_require_shape(SyncsubRel rel);

/* Tells whether a role may read events. */
extern bool syncsub_may_read(Oid role);

/* Raises unless the current user may read events. */
extern void syncsub_require_reader(void);

#endif /* SYNCSUB_PG_EXTENSION_H */
