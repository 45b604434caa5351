/*-------------------------------------------------------------------------
 *
 * shape.h
 *	  The exact shape that each of the extension's relations must have.
 *
 * The library reads and writes these relations below the planner, by column
 * number and in places page by page.  That is safe only while each is as the
 * install script made it, so syncsub_open() checks it first.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_SHAPE_H
#define SYNCSUB_PG_SHAPE_H

#include "utils/rel.h"

/* Each table is followed by its indexes. */
typedef enum SyncsubRel
{
	SYNCSUB_EVENT_TYPE,
	SYNCSUB_EVENTS,
	SYNCSUB_EVENTS_BY_POSITION,
	SYNCSUB_EVENTS_BY_STREAM,
	SYNCSUB_EVENTS_BY_ID,
	SYNCSUB_KEYS,
	SYNCSUB_KEYS_BY_KEY,
	SYNCSUB_UNTAGGED,
	SYNCSUB_UNTAGGED_BY_TYPE,
	SYNCSUB_COMMANDS,
	SYNCSUB_COMMANDS_BY_POSITION,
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

extern const char *syncsub_rel_name(SyncsubRel rel);

/* Returns the table that an index belongs to; any other relation is its own. */
extern SyncsubRel syncsub_table_of(SyncsubRel rel);

/* Returns the number of a table's column, counted from 0. */
extern int syncsub_column_number(SyncsubRel table, const char *name);

/* Tells whether the install script creates a trigger of this name. */
extern bool syncsub_is_own_trigger(const char *name);

/* Raises 55000, and says what differs, unless the relation has its shape. */
extern void syncsub_check_shape(SyncsubRel rel, Relation relation);

#endif /* SYNCSUB_PG_SHAPE_H */
