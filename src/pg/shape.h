/*-------------------------------------------------------------------------
 *
 * shape.h
 *	  Checking that a relation has exactly the shape that pg/schema.c describes.
 *
 * The library reads and writes its relations below the planner, by column
 * number and in places page by page.  That is safe only while each is as the
 * install script made it.  So this check runs whenever one is opened, and after
 * any DDL that has touched one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_SHAPE_H
#define SYNCSUB_PG_SHAPE_H

#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/schema.h"

/* A difference from the shape. */
typedef struct SyncsubFault
{
	const char *detail; /* a sentence; NULL if there is no difference */
	const char *repair; /* SQL; NULL if it takes a dump and a restore */
	const char *advice; /* what to do instead of such a change, if anything */
} SyncsubFault;

/* Compares a relation, which the caller has locked. */
extern SyncsubFault syncsub_shape_compare(SyncsubRel rel, Relation relation);

/* Describes the absence of a relation from the extension's schema. */
extern SyncsubFault syncsub_shape_missing(SyncsubRel rel, Oid schema);

/* Raises 55000, with the repair as its hint. */
syncsub_noreturn extern void syncsub_shape_refuse(SyncsubRel rel,
												  SyncsubFault fault);

/*
 * Returns the shape of one of a table's own triggers, or NULL for any other
 * name.
 */
extern const SyncsubTriggerShape *syncsub_own_trigger(SyncsubRel table,
													  const char *name);

/* Returns a table's trigger of this name, or NULL. */
extern const Trigger *syncsub_find_trigger(Relation table, const char *name);

/*
 * Returns a catalog's first row about a relation, through an index that begins
 * with that.
 */
extern HeapTuple syncsub_catalog_row(Oid catalog, Oid index, AttrNumber column,
									 Oid relid);

/* Tells whether a function is the library's of that name, even if renamed. */
extern bool syncsub_is_own_function(Oid function, const char *name);

/*
 * Describes the function of this name if its body has been replaced, which no
 * statement that calls it can repair.
 */
extern SyncsubFault syncsub_function_compare(Oid function, const char *name);

/*
 * Returns the quoted and qualified name of a relation in the extension's
 * schema.
 */
extern char *syncsub_qualify(Oid schema, const char *name);

#endif /* SYNCSUB_PG_SHAPE_H */
