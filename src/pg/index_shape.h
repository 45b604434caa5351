/*-------------------------------------------------------------------------
 *
 * index_shape.h
 *	  The shapes of indexes: the extension's own, copies of those, and users'.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_INDEX_SHAPE_H
#define SYNCSUB_PG_INDEX_SHAPE_H

#include "pg/shape.h"

/* Compares one of the extension's indexes. */
extern SyncsubFault syncsub_index_compare(SyncsubRel rel, Relation index);

/*
 * Returns the statement that creates one, as a constraint if "primary" is set.
 */
extern char *syncsub_index_definition(SyncsubRel rel, Oid schema, bool primary);

/*
 * Tells whether an index is defined just like one of the extension's, as those
 * are that REINDEX CONCURRENTLY and pg_repack make to take its place.
 */
extern bool syncsub_index_is_copy(SyncsubRel rel, Relation index);

/* Finds an index that could refuse a row which the table's own would take. */
extern SyncsubFault syncsub_index_find_stricter(SyncsubRel table,
												Relation relation);

/*
 * Tells whether one of a table's own indexes is on just these columns, counted
 * from 1.
 */
extern bool syncsub_index_has_keys(SyncsubRel table, const int16 *columns,
								   int count);

extern const char *const syncsub_unique_advice;

/*
 * Raises unless the tables' owner may evaluate the predicate of the index on
 * ids, as an UPDATE can need to.
 */
extern void syncsub_index_require_rights(Relation index, Oid owner);

#endif /* SYNCSUB_PG_INDEX_SHAPE_H */
