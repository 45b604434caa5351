/*-------------------------------------------------------------------------
 *
 * spi.h
 *	  Running the extension's own SQL.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_SPI_H
#define SYNCSUB_PG_SPI_H

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

/* A statement's parameter.  Make one with the functions below. */
typedef struct SyncsubParam
{
	Datum value;
	Oid type;
	bool isnull;
} SyncsubParam;

/* The first row, in the caller's memory.  It is all null if there was none. */
typedef struct SyncsubResult
{
	uint64 count; /* rows returned or changed */
	Datum *values;
	bool *nulls;
} SyncsubResult;

/*
 * syncsub_sql(text, parameter...) runs one statement as the owner of the
 * tables.  In the text, "@." stands for the extension's schema.  The statement
 * is kept under the text's address, so the text must never be freed or changed.
 */
#define syncsub_sql(...) SYNCSUB_SQL_WITH(__VA_ARGS__, {0})
#define SYNCSUB_SQL_WITH(sql, ...)                                             \
	syncsub_sql_with(sql, (const SyncsubParam[]){__VA_ARGS__})

/* Does the same with an array of parameters, which ends with a zeroed one. */
extern SyncsubResult syncsub_sql_with(const char *sql,
									  const SyncsubParam *params);

/* Takes what SPI_prepare() has returned for a statement, and makes it last. */
extern SPIPlanPtr syncsub_keep_plan(SPIPlanPtr plan, const char *sql);

/* Tells a trigger whether it was fired by such a statement. */
extern bool syncsub_sql_is_running(void);

static inline SyncsubParam
param_bool(bool value)
{
	return (SyncsubParam){BoolGetDatum(value), BOOLOID};
}

static inline SyncsubParam
param_int(int64 value)
{
	return (SyncsubParam){Int64GetDatum(value), INT8OID};
}

static inline SyncsubParam
param_time(TimestampTz value)
{
	return (SyncsubParam){TimestampTzGetDatum(value), TIMESTAMPTZOID};
}

/* For the remaining types, a null pointer gives SQL NULL. */
static inline SyncsubParam
param_text(const text *value)
{
	return (SyncsubParam){PointerGetDatum(value), TEXTOID, value == NULL};
}

static inline SyncsubParam
param_string(const char *value)
{
	return param_text(value ? cstring_to_text(value) : NULL);
}

static inline SyncsubParam
param_jsonb(const Jsonb *value)
{
	return (SyncsubParam){PointerGetDatum(value), JSONBOID, value == NULL};
}

static inline SyncsubParam
param_texts(const ArrayType *value)
{
	Assert(value == NULL || ARR_ELEMTYPE(value) == TEXTOID);
	return (SyncsubParam){PointerGetDatum(value), TEXTARRAYOID, value == NULL};
}

static inline SyncsubParam
param_ints(const ArrayType *value)
{
	Assert(value == NULL || ARR_ELEMTYPE(value) == INT8OID);
	return (SyncsubParam){PointerGetDatum(value), INT8ARRAYOID, value == NULL};
}

/* These read a column of the result.  A null gives zero or a null pointer. */
static inline int64
result_int(SyncsubResult result, int column)
{
	return result.nulls[column] ? 0 : DatumGetInt64(result.values[column]);
}

static inline bool
result_bool(SyncsubResult result, int column)
{
	return !result.nulls[column] && DatumGetBool(result.values[column]);
}

static inline char *
result_string(SyncsubResult result, int column)
{
	return result.nulls[column] ? NULL :
								  TextDatumGetCString(result.values[column]);
}

static inline ArrayType *
result_array(SyncsubResult result, int column)
{
	return result.nulls[column] ? NULL :
								  DatumGetArrayTypeP(result.values[column]);
}

#endif /* SYNCSUB_PG_SPI_H */
