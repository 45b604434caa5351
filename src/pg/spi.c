/*-------------------------------------------------------------------------
 *
 * spi.c
 *	  Running the extension's own SQL.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "pg/extension.h"
#include "pg/role.h"
#include "pg/spi.h"

#define MAX_PARAMETERS 16

/* There are as many of these as there are statements in the source. */
typedef struct KeptPlan
{
	struct PlanKey
	{
		const char *sql;
		NameData schema;
	} key;
	SPIPlanPtr plan;
} KeptPlan;

typedef struct Parameters
{
	int count;
	Oid types[MAX_PARAMETERS];
	Datum values[MAX_PARAMETERS];
	char nulls[MAX_PARAMETERS];
} Parameters;

static void
add_parameter(Parameters *parameters, Oid type, Datum value, bool isnull)
{
	Assert(parameters->count < MAX_PARAMETERS);
	parameters->types[parameters->count] = type;
	parameters->values[parameters->count] = value;
	parameters->nulls[parameters->count++] = isnull ? 'n' : ' ';
}

static void
add_pointer(Parameters *parameters, Oid type, const void *value)
{
	add_parameter(parameters, type, PointerGetDatum(value), value == NULL);
}

static void
collect_parameters(Parameters *parameters, const char *signature, va_list args)
{
	for (; *signature; signature++)
	{
		const char *string;

		switch (*signature)
		{
			case 'b':
				add_parameter(parameters, BOOLOID,
							  BoolGetDatum(va_arg(args, int)), false);
				break;
			case 'i':
				add_parameter(parameters, INT8OID,
							  Int64GetDatum(va_arg(args, int64)), false);
				break;
			case 'I':
				add_pointer(parameters, INT8ARRAYOID, va_arg(args, void *));
				break;
			case 'j':
				add_pointer(parameters, JSONBOID, va_arg(args, void *));
				break;
			case 's':
				string = va_arg(args, const char *);
				add_pointer(parameters, TEXTOID,
							string ? cstring_to_text(string) : NULL);
				break;
			case 't':
				add_pointer(parameters, TEXTOID, va_arg(args, void *));
				break;
			case 'T':
				add_pointer(parameters, TEXTARRAYOID, va_arg(args, void *));
				break;
			default:
				elog(ERROR, "unrecognized parameter type '%c'", *signature);
		}
	}
}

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
find_plan(const char *sql, Parameters *parameters)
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
		kept->plan = NULL;
	if (kept->plan == NULL)
	{
		/* A plan made for an empty table would not survive its growth. */
		SPIPlanPtr plan = SPI_prepare_cursor(
			qualify(sql, NameStr(key.schema)), parameters->count,
			parameters->types, CURSOR_OPT_CUSTOM_PLAN);

		if (plan == NULL || SPI_keepplan(plan) != 0)
			elog(ERROR, "could not prepare \"%s\"", sql);
		kept->plan = plan;
	}
	return kept->plan;
}

static void
copy_first_row(SyncsubResult *result)
{
	TupleDesc desc = SPI_tuptable->tupdesc;

	Assert(desc->natts <= SYNCSUB_SQL_MAX_COLUMNS);
	for (int i = 0; i < desc->natts; i++)
	{
		Datum value = SPI_getbinval(SPI_tuptable->vals[0], desc, i + 1,
									&result->nulls[i]);

		if (!result->nulls[i])
			result->values[i] = SPI_datumTransfer(
				value, TupleDescAttr(desc, i)->attbyval,
				TupleDescAttr(desc, i)->attlen);
	}
}

SyncsubResult
syncsub_sql(const char *sql, const char *signature, ...)
{
	SyncsubSavedRole caller = {0};
	SyncsubResult result = {0};
	Parameters parameters = {0};
	va_list args;

	SPI_connect();
	va_start(args, signature);
	collect_parameters(&parameters, signature, args);
	va_end(args);

	syncsub_role_switch(&caller, syncsub_extension()->owner,
						SYNCSUB_SYSTEM_PATH);
	if (SPI_execute_plan(find_plan(sql, &parameters), parameters.values,
						 parameters.nulls, false, 0) < 0)
		elog(ERROR, "could not execute \"%s\"", sql);
	syncsub_role_restore(&caller);

	result.count = SPI_processed;
	memset(result.nulls, true, sizeof(result.nulls));
	if (SPI_tuptable != NULL && SPI_processed > 0)
		copy_first_row(&result);
	SPI_finish();
	return result;
}
