/*-------------------------------------------------------------------------
 *
 * schema.h
 *	  The library's one description of the extension's relations.
 *
 * It must agree with sql/install/syncsub.sql.  What users may add, such as
 * indexes of their own and storage parameters, is no part of it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_SCHEMA_H
#define SYNCSUB_PG_SCHEMA_H

/* Each table is followed by its indexes, the primary key first. */
typedef enum SyncsubRel
{
	SYNCSUB_EVENT_TYPE,
	SYNCSUB_DELIVERY_TYPE,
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
	SYNCSUB_TYPES,
	SYNCSUB_TYPES_BY_NAME,
	SYNCSUB_TIMERS,
	SYNCSUB_TIMERS_BY_KEY,
	SYNCSUB_TIMERS_BY_DUE,
	SYNCSUB_TIMERS_BY_TIME,
	SYNCSUB_POSITIONS,
	SYNCSUB_WRITERS,
	SYNCSUB_WRITERS_BY_UNUSED,
	SYNCSUB_SUBSCRIPTIONS,
	SYNCSUB_SUBSCRIPTIONS_BY_ID,
	SYNCSUB_SUBSCRIPTIONS_BY_NUMBER,
	SYNCSUB_SUBSCRIPTION_NUMBERS,
	SYNCSUB_MODELS,
	SYNCSUB_MODELS_BY_NAME,
	SYNCSUB_MISSES,
	SYNCSUB_MISSES_BY_POSITION,
	SYNCSUB_MISSES_BY_STREAM,
	SYNCSUB_MISSES_BY_RETRY,
	SYNCSUB_PROGRESS,
	SYNCSUB_PROGRESS_BY_SUBSCRIPTION,
	SYNCSUB_PARTITIONS,
	SYNCSUB_PARTITIONS_BY_NUMBER,
	SYNCSUB_TURNS,
	SYNCSUB_TURNS_BY_SUBSCRIPTION,
	SYNCSUB_CANCELLED,
	SYNCSUB_CANCELLED_BY_SUBSCRIPTION,
	SYNCSUB_NRELS
} SyncsubRel;

typedef struct SyncsubColumnShape
{
	const char *name;
	Oid type;
	bool not_null;
	bool c_collation;
	bool needs_default; /* the library leaves the value to the default */
} SyncsubColumnShape;

/* A column of an index, which is a unique B-tree in ascending order. */
typedef struct SyncsubKeyShape
{
	const char *column;
	bool pattern_ops; /* instead of the default operator class */
} SyncsubKeyShape;

/* A trigger is named for its function, and is enabled ALWAYS. */
typedef struct SyncsubTriggerShape
{
	const char *name;
	int16 type; /* as in pg_trigger */
} SyncsubTriggerShape;

/* Each of the lists ends with a zeroed element. */
typedef struct SyncsubShape
{
	const char *name;
	char kind;
	const SyncsubColumnShape *columns;
	const SyncsubTriggerShape *triggers;
	const SyncsubKeyShape *keys;
	const char *only_with; /* an index has only rows where this is not null */
} SyncsubShape;

extern const SyncsubShape syncsub_shapes[SYNCSUB_NRELS];

/* Returns the table that an index belongs to; any other relation is its own. */
extern SyncsubRel syncsub_table_of(SyncsubRel rel);

/* Loops over a table's own indexes. */
#define foreach_index(index, table)                                            \
	for (SyncsubRel index = (table) + 1;                                       \
		 (index) < SYNCSUB_NRELS && syncsub_shapes[index].keys; (index)++)

/* Returns the number of a table's column, counted from 0. */
extern int syncsub_column_number(SyncsubRel table, const char *name);

extern Oid syncsub_column_collation(const SyncsubColumnShape *column);

#endif /* SYNCSUB_PG_SCHEMA_H */
