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
#include "utils/relcache.h"

/* Each table is followed by its indexes. */
typedef enum SyncsubRel
{
	SYNCSUB_EVENTS,
	SYNCSUB_EVENTS_BY_POSITION,
	SYNCSUB_EVENTS_BY_STREAM,
	SYNCSUB_EVENTS_BY_ID,
	SYNCSUB_KEYS,
	SYNCSUB_KEYS_BY_KEY,
	SYNCSUB_POSITIONS,
	SYNCSUB_WRITERS,
	SYNCSUB_SUBSCRIPTIONS,
	SYNCSUB_SUBSCRIPTION_NUMBERS,
	SYNCSUB_MISSES,
	SYNCSUB_MISSES_BY_POSITION,
	SYNCSUB_PROGRESS,
	SYNCSUB_PROGRESS_BY_SUBSCRIPTION,
	SYNCSUB_NRELS
} SyncsubRel;

typedef struct SyncsubExtension
{
	Oid extension;
	Oid schema;
	NameData schema_name;
	Oid owner; /* of the tables */
	Oid event_type;
	Oid event_array_type;
	Oid rels[SYNCSUB_NRELS];
} SyncsubExtension;

/* The current objects.  Raises if the extension is not installed. */
extern const SyncsubExtension *syncsub_extension(void);

/* The table that an index belongs to; any other relation is its own. */
extern SyncsubRel syncsub_table_of(SyncsubRel rel);

/* Locks a relation by name, so that a concurrent DROP cannot leave it stale. */
extern Oid syncsub_lock_relation(SyncsubRel rel, LOCKMODE mode);

/*
 * Keeps the extension from being dropped, and returns whether it exists.  DROP
 * EXTENSION locks it before any of its objects, so whoever does the same cannot
 * deadlock with that.
 */
extern bool syncsub_lock_extension(void);

/* Locks and opens a relation, and checks that it has the expected columns. */
extern Relation syncsub_open(SyncsubRel rel, LOCKMODE mode);

/* May this role read events? */
extern bool syncsub_may_read(Oid role);

/* Raises unless the current user may. */
extern void syncsub_require_reader(void);

#endif /* SYNCSUB_PG_EXTENSION_H */
