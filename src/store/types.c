/*-------------------------------------------------------------------------
 *
 * types.c
 *	  The definitions of event types, and each backend's cache of them.
 *
 * A trigger sends a relation cache invalidation for every change of
 * syncsub_types, however it is made.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/regproc.h"

#include "pg/datum.h"
#include "pg/extension.h"
#include "pg/spi.h"
#include "pg/watch.h"
#include "store/table_scan.h"
#include "store/types.h"

enum
{
	COLUMN_TYPE,
	COLUMN_SHAPE,
	COLUMN_UPCAST,
	COLUMN_SEARCH_PATH
};

static MemoryContext context = NULL;
static HTAB *types = NULL; /* NULL if there are none */
static bool have_upcasts = false;

static Oid current_table = InvalidOid;
static SyncsubWatch watch = {&current_table, 1};
static uint64 loaded_at = 0;
static int pins = 0;

/* Any other path would hardly ever be true, and so would refuse every write. */
static bool
is_predicate(JsonPath *shape)
{
	JsonPathItem root;

	jspInit(&root, shape);
	switch (root.type)
	{
		case jpiBool:
		case jpiAnd:
		case jpiOr:
		case jpiNot:
		case jpiIsUnknown:
		case jpiEqual:
		case jpiNotEqual:
		case jpiLess:
		case jpiGreater:
		case jpiLessOrEqual:
		case jpiGreaterOrEqual:
		case jpiExists:
		case jpiStartsWith:
		case jpiLikeRegex:
			return !jspHasNext(&root);
		default:
			return false;
	}
}

/*
 * Outside a string, only a variable is written with a quote after the dollar.
 */
static bool
has_variable(JsonPath *shape)
{
	return syncsub_matches(syncsub_shape_text(shape),
						   "^(?:[^\"]|\"(?:[^\"\\\\]|\\\\.)*\")*[$]\"");
}

char *
syncsub_shape_text(JsonPath *shape)
{
	return DatumGetCString(
		DirectFunctionCall1(jsonpath_out, PointerGetDatum(shape)));
}

static SyncsubFunction
authorize_upcast(Oid oid)
{
	Form_pg_proc function = syncsub_find_function(oid, "upcast");

	if (!syncsub_is_plain_function(function, 1) ||
		function->proargtypes.values[0] != JSONBOID ||
		function->prorettype != JSONBOID ||
		function->provolatile != PROVOLATILE_IMMUTABLE)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s cannot be an upcast", format_procedure(oid)),
			errdetail(
				"An upcast is an IMMUTABLE function that takes one jsonb, and returns one."));
	return syncsub_function_authorize(function, "upcast");
}

void
syncsub_types_define(text *name, JsonPath *shape, Oid upcast)
{
	SyncsubFunction function = {0};

	if (shape == NULL && OidIsValid(upcast))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("an upcast needs a shape"));
	if (shape == NULL)
	{
		if (syncsub_sql("DELETE FROM @.syncsub_types WHERE type = $1",
						param_text(name))
					.count == 0 &&
			IsolationUsesXactSnapshot() &&
			syncsub_types_find(PointerGetDatum(name)))
			syncsub_refuse_snapshot(
				"The type has been defined since this transaction's snapshot.");
		return;
	}
	if (!is_predicate(shape))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("shape must be a predicate"),
			errhint(
				"Write a condition such as '$.cents > 0' or 'exists($.cents)'."));
	if (has_variable(shape))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("shape must not have a variable"),
				errhint("Write a key as $.name, not as $name."));
	if (OidIsValid(upcast))
		function = authorize_upcast(upcast);
	syncsub_sql(
		"INSERT INTO @.syncsub_types VALUES ($1, $2, $3, $4)"
		" ON CONFLICT (type) DO UPDATE SET shape = $2, upcast = $3, search_path = $4",
		param_text(name), (SyncsubParam){PointerGetDatum(shape), JSONPATHOID},
		param_string(function.name ? syncsub_function_name(&function) : NULL),
		param_string(function.search_path));
}

static void
add_row(TupleTableSlot *slot, void *arg)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	SyncsubResult row = {1, slot->tts_values, slot->tts_isnull};
	SyncsubType type = {0};

	slot_getallattrs(slot);
	type.name = DatumGetTextPCopy(row.values[COLUMN_TYPE]);
	type.shape = DatumGetJsonPathPCopy(row.values[COLUMN_SHAPE]);
	if (!row.nulls[COLUMN_UPCAST])
		type.upcast = syncsub_function_named(
			result_string(row, COLUMN_UPCAST),
			result_string(row, COLUMN_SEARCH_PATH));
	if (types == NULL)
		types = syncsub_text_table("syncsub types", sizeof(SyncsubType));
	*(SyncsubType *) hash_search(types, &type.name, HASH_ENTER, NULL) = type;
	have_upcasts |= type.upcast.name != NULL;
	MemoryContextSwitchTo(caller);
}

static void
forget_all(void)
{
	HASH_SEQ_STATUS scan;
	SyncsubType *type;

	if (types == NULL)
		return;
	hash_seq_init(&scan, types);
	while ((type = hash_seq_search(&scan)) != NULL)
	{
		if (type->plan)
			SPI_freeplan(type->plan);
	}
	types = NULL;
	have_upcasts = false;
	MemoryContextReset(context);
}

static void
reload(void)
{
	Relation table = syncsub_open(SYNCSUB_TYPES, AccessShareLock);
	uint64 started_at;

	if (context == NULL)
		context = AllocSetContextCreate(CacheMemoryContext, "syncsub types",
										ALLOCSET_SMALL_SIZES);
	forget_all();
	current_table = RelationGetRelid(table);
	started_at = syncsub_watch_changes(&watch);
	syncsub_read_for_cache(table, add_row, NULL);
	loaded_at = started_at;
	relation_close(table, AccessShareLock);
}

bool
syncsub_types_exist(void)
{
	if (unlikely(loaded_at != syncsub_watch_changes(&watch)) && pins == 0)
		reload();
	return types != NULL;
}

bool
syncsub_types_have_upcasts(void)
{
	return syncsub_types_exist() && have_upcasts;
}

SyncsubType *
syncsub_types_find(Datum name)
{
	text *key = DatumGetTextPP(name);

	return syncsub_types_exist() ? hash_search(types, &key, HASH_FIND, NULL) :
								   NULL;
}

void
syncsub_types_pin(void)
{
	pins++;
}

void
syncsub_types_unpin(void)
{
	Assert(pins > 0);
	pins--;
}
