/*-------------------------------------------------------------------------
 *
 * spi.c
 *	  Running the extension's own SQL.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/hsearch.h"

#include "pg/extension.h"
#include "pg/role.h"
#include "pg/spi.h"

/* There are as many of these as there are statements in the source. */
typedef struct KeptPlan
{
	struct PlanKey
	{
		const char *sql;
		NameData schema;
	} key;
	SPIPlanPtr plan;
	bool uses[SYNCSUB_NRELS];
	bool locks_rows;
} KeptPlan;

static int running = 0;

static char *
qualify(const char *sql, const char *schema)
{
	StringInfoData result;

	initStringInfo(&result);
	for (; *sql; sql++)
	{
		if (sql[0] == '@' && sql[1] == '.')
			appendStringInfoString(&result, quote_identifier(schema));
		else
			appendStringInfoChar(&result, *sql);
	}
	return result.data;
}

static SPIPlanPtr
prepare(const char *sql, ParamListInfo params)
{
	Oid *types = palloc(sizeof(Oid) * params->numParams);
	SPIPlanPtr plan;

	for (int i = 0; i < params->numParams; i++)
		types[i] = params->params[i].ptype;

	/* A plan for searching an empty table would not survive its growth. */
	plan = SPI_prepare_cursor(sql, params->numParams, types,
							  strstr(sql, "WHERE") || strstr(sql, "SELECT") ?
								  CURSOR_OPT_CUSTOM_PLAN :
								  CURSOR_OPT_GENERIC_PLAN);
	return syncsub_keep_plan(plan, sql);
}

/*
 * Checks the shapes of the tables that the statement names, and returns its
 * plan.
 */
static SPIPlanPtr
find_plan(const char *sql, ParamListInfo params)
{
	static HTAB *plans = NULL;
	struct PlanKey key = {sql, syncsub_extension()->schema_name};
	KeptPlan *kept;
	bool found;

	if (plans == NULL)
		plans = hash_create(
			"syncsub statements", 32,
			&(HASHCTL){.keysize = sizeof(key), .entrysize = sizeof(KeptPlan)},
			HASH_ELEM | HASH_BLOBS);
	kept = hash_search(plans, &key, HASH_ENTER, &found);
	if (!found)
	{
		kept->plan = NULL;
		kept->locks_rows = strstr(sql, " FOR ") != NULL;
	}
	for (SyncsubRel rel = 0; rel < SYNCSUB_NRELS; rel++)
	{
		if (kept->plan == NULL)
			kept->uses[rel] =
				strstr(sql, syncsub_shapes[syncsub_table_of(rel)].name) !=
					NULL &&
				syncsub_shapes[rel].kind != RELKIND_COMPOSITE_TYPE;

		/* Upgrading the lock for the change would deadlock with a REINDEX. */
		if (kept->uses[rel] && kept->locks_rows &&
			syncsub_shapes[rel].kind == RELKIND_RELATION)
			syncsub_lock_relation(rel, RowExclusiveLock);
		if (kept->uses[rel])
			syncsub_require_shape(rel);
	}
	if (kept->plan == NULL)
		kept->plan = prepare(qualify(sql, NameStr(key.schema)), params);
	return kept->plan;
}

static ParamListInfo
make_param_list(const SyncsubParam *params)
{
	ParamListInfo list;
	int count = 0;

	while (OidIsValid(params[count].type))
		count++;
	list = makeParamList(count);
	for (int i = 0; i < count; i++)
		list->params[i] = (ParamExternData){.value = params[i].value,
											.isnull = params[i].isnull,
											.pflags = PARAM_FLAG_CONST,
											.ptype = params[i].type};
	return list;
}

static void
copy_first_row(SyncsubResult *result)
{
	TupleDesc desc = SPI_tuptable->tupdesc;

	result->values = SPI_palloc(sizeof(Datum) * desc->natts);
	result->nulls = SPI_palloc(sizeof(bool) * desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		result->nulls[i] = true;
		result->values[i] = SPI_processed == 0 ?
								0 :
								SPI_getbinval(SPI_tuptable->vals[0], desc,
											  i + 1, &result->nulls[i]);
		if (!result->nulls[i])
			result->values[i] = SPI_datumTransfer(
				result->values[i], column->attbyval, column->attlen);
	}
}

SyncsubResult
syncsub_sql_with(const char *sql, const SyncsubParam *params)
{
	SyncsubSavedRole caller = {0};
	SyncsubResult result = {0};
	ParamListInfo list;

	SPI_connect();
	list = make_param_list(params);
	syncsub_role_switch(&caller, syncsub_extension()->owner,
						SYNCSUB_SYSTEM_PATH);
	running++;
	PG_TRY();
	{
		if (SPI_execute_plan_with_paramlist(find_plan(sql, list), list, false,
											0) < 0)
			elog(ERROR, "could not execute \"%s\"", sql);
	}
	PG_FINALLY();
	{
		running--;
	}
	PG_END_TRY();
	syncsub_role_restore(&caller);

	result.count = SPI_processed;
	if (SPI_tuptable != NULL)
		copy_first_row(&result);
	SPI_finish();
	return result;
}

bool
syncsub_sql_is_running(void)
{
	return running > 0;
}

SPIPlanPtr
syncsub_keep_plan(SPIPlanPtr plan, const char *sql)
{
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", sql);
	return plan;
}
