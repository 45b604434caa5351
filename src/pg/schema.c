/*-------------------------------------------------------------------------
 *
 * schema.c
 *	  The library's one description of the extension's relations.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "pg/schema.h"

#define NOT_NULL true
#define PATTERN_OPS true

/* clang-format off */
#define EVENT_COLUMNS \
	{"global_position", INT8OID, NOT_NULL}, \
	{"stream_id", TEXTOID}, \
	{"stream_version", INT8OID}, \
	{"type", TEXTOID, NOT_NULL}, \
	{"data", JSONBOID}, \
	{"metadata", JSONBOID}, \
	{"tags", TEXTARRAYOID, NOT_NULL}, \
	{"id", TEXTOID, NOT_NULL}, \
	{"source", TEXTOID, NOT_NULL}, \
	{"subject", TEXTOID}, \
	{"time", TIMESTAMPTZOID, NOT_NULL}, \
	{"recorded_at", TIMESTAMPTZOID, NOT_NULL}
/* clang-format on */

static const SyncsubColumnShape event_columns[] = {EVENT_COLUMNS, {0}};

static const SyncsubColumnShape delivery_columns[] = {
	{"receipt", TEXTOID},
	{"attempt", INT4OID},
	{"replaying", BOOLOID},
	EVENT_COLUMNS,
	{0},
};

static const SyncsubColumnShape key_columns[] = {
	{"key", TEXTOID, NOT_NULL, .c_collation = true},
	{"global_position", INT8OID, NOT_NULL},
	{0},
};

static const SyncsubColumnShape subscription_columns[] = {
	{"id", TEXTOID, NOT_NULL, .c_collation = true},
	{"handler_schema", TEXTOID},
	{"handler_name", TEXTOID},
	{"takes_array", BOOLOID, NOT_NULL},
	{"search_path", TEXTOID, NOT_NULL},
	{"types", TEXTARRAYOID},
	{"filter", TEXTOID},
	{"predicate", TEXTOID},
	{"on_error", TEXTOID, NOT_NULL},
	{"required", BOOLOID, NOT_NULL},
	{"exclusive", BOOLOID, NOT_NULL},
	{"model", TEXTOID, NOT_NULL, .c_collation = true},
	{"state", TEXTOID, NOT_NULL},
	{"mode", TEXTOID, NOT_NULL},
	{"replay", BOOLOID, NOT_NULL},
	{"number", INT8OID, NOT_NULL},
	{"settings", TEXTARRAYOID, NOT_NULL, .needs_default = true},
	{"options", JSONBOID, NOT_NULL, .needs_default = true},
	{"reset_path", TEXTOID},
	{"starts_after", INT8OID, NOT_NULL},
	{0},
};

static const SyncsubColumnShape miss_columns[] = {
	{"subscription", INT8OID, NOT_NULL},
	{"global_position", INT8OID, NOT_NULL},
	{"reason", TEXTOID, NOT_NULL},
	{"error", TEXTOID},
	{"repeated", BOOLOID, NOT_NULL},
	{"holds", TEXTOID, .c_collation = true},
	{"sqlstate", TEXTOID},
	{"attempts", INT8OID},
	{"back_off", INT8OID},
	{"retry_at", TIMESTAMPTZOID},
	{0},
};

static const SyncsubColumnShape progress_columns[] = {
	{"subscription", INT8OID, NOT_NULL},
	{"checkpoint", INT8OID, NOT_NULL},
	{"run", INT8OID, NOT_NULL},
	{"reset_schema", TEXTOID},
	{"reset_name", TEXTOID},
	{"done", INT8OID},
	{"total", INT8OID},
	{"rate", INT8OID},
	{"problem", TEXTOID},
	{"attempts", INT8OID, NOT_NULL},
	{"retry_at", TIMESTAMPTZOID},
	{"seen_up_to", INT8OID},
	{"failed_at", INT8OID},
	{"back_off", INT8OID},
	{"last_stream", TEXTOID},
	{"reset_role", TEXTOID},
	{0},
};

static const SyncsubColumnShape partition_columns[] = {
	{"subscription", INT8OID, NOT_NULL},
	{"partition", INT8OID, NOT_NULL},
	{"checkpoint", INT8OID, NOT_NULL},
	{"generation", INT8OID, NOT_NULL},
	{"receipt", INT8OID},
	{"leased_from", INT8OID},
	{"leased_up_to", INT8OID},
	{"leased_alone", BOOLOID},
	{"leased_stream", TEXTOID},
	{"leased_misses", INT8ARRAYOID},
	{"lease_time", INT8OID},
	{"lease_until", TIMESTAMPTZOID},
	{"suspect_up_to", INT8OID},
	{0},
};

static const SyncsubColumnShape timer_columns[] = {
	{"stream_id", TEXTOID, NOT_NULL, .c_collation = true},
	{"key", TEXTOID, NOT_NULL, .c_collation = true},
	{"due", TIMESTAMPTZOID, NOT_NULL},
	{"events", JSONBOID, NOT_NULL},
	{"inherited", JSONBOID},
	{"role", TEXTOID, NOT_NULL},
	{"fire_at", TIMESTAMPTZOID, NOT_NULL},
	{"attempts", INT8OID, NOT_NULL},
	{"back_off", INT8OID},
	{"sqlstate", TEXTOID},
	{"error", TEXTOID},
	{0},
};

/* clang-format off */
#define COLUMNS(...) ((const SyncsubColumnShape[]){__VA_ARGS__, {0}})
#define TABLE(name, columns, ...) \
	{name, RELKIND_RELATION, columns, \
	 (const SyncsubTriggerShape[]){__VA_ARGS__, {0}}}
#define INDEX(name, ...) \
	{name, RELKIND_INDEX, .keys = (const SyncsubKeyShape[]){__VA_ARGS__, {0}}}

#define MISSES_WITH(name, column) \
	{name, RELKIND_INDEX, .only_with = (column), \
	 .keys = (const SyncsubKeyShape[]){ \
		{"subscription"}, {column}, {"global_position"}, {0}}}

#define BEFORE_ROW (TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_ROW)
#define ADDS (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE)
#define REMOVES (TRIGGER_TYPE_DELETE | TRIGGER_TYPE_TRUNCATE)

#define ADVANCE {"syncsub_advance", BEFORE_ROW | ADDS}
#define ON_CHANGE(name) {name, BEFORE_ROW | ADDS | TRIGGER_TYPE_DELETE}
#define PROTECT_FROM(events) {"syncsub_protect", TRIGGER_TYPE_BEFORE | (events)}
#define PROTECT PROTECT_FROM(REMOVES | TRIGGER_TYPE_UPDATE)

const SyncsubShape syncsub_shapes[SYNCSUB_NRELS] = {
	[SYNCSUB_EVENT_TYPE] =
		{"syncsub_event", RELKIND_COMPOSITE_TYPE, event_columns},
	[SYNCSUB_DELIVERY_TYPE] =
		{"syncsub_delivery", RELKIND_COMPOSITE_TYPE, delivery_columns},
	[SYNCSUB_EVENTS] =
		TABLE("syncsub_events", event_columns,
			  ADVANCE, ON_CHANGE("syncsub_mirror"), PROTECT,
			  {"syncsub_mirror_truncate", TRIGGER_TYPE_TRUNCATE}),
	[SYNCSUB_EVENTS_BY_POSITION] =
		INDEX("syncsub_events_pkey", {"global_position"}),
	[SYNCSUB_EVENTS_BY_STREAM] =
		INDEX("syncsub_events_stream",
			  {"stream_id", PATTERN_OPS}, {"stream_version"}),
	[SYNCSUB_EVENTS_BY_ID] =
		INDEX("syncsub_events_id",
			  {"id", PATTERN_OPS}, {"source", PATTERN_OPS}),
	[SYNCSUB_KEYS] =
		TABLE("syncsub_keys", key_columns, ON_CHANGE("syncsub_skip"), PROTECT),
	[SYNCSUB_KEYS_BY_KEY] =
		INDEX("syncsub_keys_by_key", {"key"}, {"global_position"}),
	[SYNCSUB_UNTAGGED] =
		TABLE("syncsub_untagged",
			  COLUMNS({"type", TEXTOID, NOT_NULL, .c_collation = true},
					  {"global_position", INT8OID, NOT_NULL}),
			  ON_CHANGE("syncsub_skip"), PROTECT),
	[SYNCSUB_UNTAGGED_BY_TYPE] =
		INDEX("syncsub_untagged_pkey", {"type"}, {"global_position"}),
	[SYNCSUB_COMMANDS] =
		TABLE("syncsub_commands",
			  COLUMNS({"first_position", INT8OID, NOT_NULL},
					  {"last_position", INT8OID, NOT_NULL},
					  {"fingerprint", BYTEAOID, NOT_NULL}),
			  PROTECT),
	[SYNCSUB_COMMANDS_BY_POSITION] =
		INDEX("syncsub_commands_pkey", {"first_position"}),
	[SYNCSUB_TYPES] =
		TABLE("syncsub_types",
			  COLUMNS({"type", TEXTOID, NOT_NULL, .c_collation = true},
					  {"shape", JSONPATHOID, NOT_NULL},
					  {"upcast", TEXTOID},
					  {"search_path", TEXTOID}),
			  ON_CHANGE("syncsub_invalidate"), PROTECT),
	[SYNCSUB_TYPES_BY_NAME] = INDEX("syncsub_types_pkey", {"type"}),
	[SYNCSUB_TIMERS] =
		TABLE("syncsub_timer_rows", timer_columns, ADVANCE, PROTECT),
	[SYNCSUB_TIMERS_BY_KEY] =
		INDEX("syncsub_timer_rows_pkey", {"stream_id"}, {"key"}),
	[SYNCSUB_TIMERS_BY_DUE] =
		INDEX("syncsub_timer_rows_due", {"stream_id"}, {"due"}, {"key"}),
	[SYNCSUB_TIMERS_BY_TIME] =
		INDEX("syncsub_timer_rows_time", {"fire_at"}, {"stream_id"}, {"key"}),
	[SYNCSUB_POSITIONS] =
		{"syncsub_positions", RELKIND_SEQUENCE},
	[SYNCSUB_WRITERS] =
		TABLE("syncsub_writers", COLUMNS({"unused", BOOLOID, NOT_NULL}),
			  PROTECT),
	[SYNCSUB_WRITERS_BY_UNUSED] =
		INDEX("syncsub_writers_pkey", {"unused"}),
	[SYNCSUB_SUBSCRIPTIONS] =
		TABLE("syncsub_subscriptions", subscription_columns,
			  ADVANCE, ON_CHANGE("syncsub_invalidate"), PROTECT_FROM(REMOVES),
			  {"syncsub_protect_definition", BEFORE_ROW | TRIGGER_TYPE_UPDATE}),
	[SYNCSUB_SUBSCRIPTIONS_BY_ID] =
		INDEX("syncsub_subscriptions_pkey", {"id"}),
	[SYNCSUB_SUBSCRIPTIONS_BY_NUMBER] =
		INDEX("syncsub_subscriptions_number_key", {"number"}),
	[SYNCSUB_SUBSCRIPTION_NUMBERS] =
		{"syncsub_subscription_numbers", RELKIND_SEQUENCE},
	[SYNCSUB_MODELS] =
		TABLE("syncsub_model_states",
			  COLUMNS({"model", TEXTOID, NOT_NULL, .c_collation = true},
					  {"state", TEXTOID, NOT_NULL}),
			  PROTECT),
	[SYNCSUB_MODELS_BY_NAME] =
		INDEX("syncsub_model_states_pkey", {"model"}),
	[SYNCSUB_MISSES] =
		TABLE("syncsub_misses", miss_columns, PROTECT),
	[SYNCSUB_MISSES_BY_POSITION] =
		INDEX("syncsub_misses_pkey", {"subscription"}, {"global_position"}),
	[SYNCSUB_MISSES_BY_STREAM] =
		MISSES_WITH("syncsub_misses_stream", "holds"),
	[SYNCSUB_MISSES_BY_RETRY] =
		MISSES_WITH("syncsub_misses_retry", "retry_at"),
	[SYNCSUB_PROGRESS] =
		TABLE("syncsub_progress", progress_columns, ADVANCE, PROTECT),
	[SYNCSUB_PROGRESS_BY_SUBSCRIPTION] =
		INDEX("syncsub_progress_pkey", {"subscription"}),
	[SYNCSUB_PARTITIONS] =
		TABLE("syncsub_partitions", partition_columns, ADVANCE, PROTECT),
	[SYNCSUB_PARTITIONS_BY_NUMBER] =
		INDEX("syncsub_partitions_pkey",
			  {"subscription"}, {"partition"}, {"generation"}),
	[SYNCSUB_TURNS] =
		TABLE("syncsub_turns",
			  COLUMNS({"subscription", INT8OID, NOT_NULL},
					  {"taken", INT8OID, NOT_NULL}),
			  PROTECT),
	[SYNCSUB_TURNS_BY_SUBSCRIPTION] =
		INDEX("syncsub_turns_pkey", {"subscription"}),
	[SYNCSUB_CANCELLED] =
		TABLE("syncsub_cancelled", COLUMNS({"subscription", INT8OID, NOT_NULL}),
			  PROTECT),
	[SYNCSUB_CANCELLED_BY_SUBSCRIPTION] =
		INDEX("syncsub_cancelled_pkey", {"subscription"}),
};
/* clang-format on */

SyncsubRel
syncsub_table_of(SyncsubRel rel)
{
	while (syncsub_shapes[rel].kind == RELKIND_INDEX)
		rel--;
	return rel;
}

int
syncsub_column_number(SyncsubRel table, const char *name)
{
	for (int i = 0; syncsub_shapes[table].columns[i].name; i++)
	{
		if (strcmp(syncsub_shapes[table].columns[i].name, name) == 0)
			return i;
	}
	elog(ERROR, "\"%s\" has no column \"%s\"", syncsub_shapes[table].name,
		 name);
}

Oid
syncsub_column_collation(const SyncsubColumnShape *column)
{
	return column->c_collation ? C_COLLATION_OID :
								 get_typcollation(column->type);
}
