/*-------------------------------------------------------------------------
 *
 * arguments.c
 *	  Unpacking and checking the arguments of SQL-callable functions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/arguments.h"
#include "pg/compat.h"
#include "pg/extension.h"
#include "store/upcast.h"

/* This is far enough to be never, and near enough not to overflow. */
#define MAX_SECONDS 1e10

Datum
syncsub_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	if (PG_ARGISNULL(n))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be null", name));
	return PG_GETARG_DATUM(n);
}

text *
syncsub_arg_name(FunctionCallInfo fcinfo, int n, const char *name)
{
	Datum value = syncsub_arg(fcinfo, n, name);

	syncsub_check_name(toast_raw_datum_size(value) - VARHDRSZ, name);
	return DatumGetTextPP(value);
}

char *
syncsub_arg_string(FunctionCallInfo fcinfo, int n, const char *name)
{
	return text_to_cstring(syncsub_arg_name(fcinfo, n, name));
}

ArrayType *
syncsub_arg_names(FunctionCallInfo fcinfo, int n, const char *name)
{
	ArrayType *array;
	Datum *elements;
	char *what;
	int count;

	if (PG_ARGISNULL(n))
		return NULL;
	array = PG_GETARG_ARRAYTYPE_P(n);
	if (ARR_NDIM(array) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be an empty array", name),
				errhint("Pass NULL for no restriction."));
	if (ARR_NDIM(array) > 1 || array_contains_nulls(array))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be a one-dimensional array without nulls", name));

	what = psprintf("an element of %s", name);
	count = syncsub_unpack_texts(PointerGetDatum(array), &elements);
	for (int i = 0; i < count; i++)
		syncsub_check_name(VARSIZE_ANY_EXHDR(DatumGetPointer(elements[i])),
						   what);
	pfree(elements);
	return array;
}

int64
syncsub_arg_count(FunctionCallInfo fcinfo, int n, const char *name,
				  int64 if_null)
{
	if (PG_ARGISNULL(n))
		return if_null;
	if (PG_GETARG_INT64(n) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be negative", name));
	return PG_GETARG_INT64(n);
}

bool
syncsub_arg_choice(FunctionCallInfo fcinfo, int n, const char *name,
				   const char *first, const char *second)
{
	char *word = syncsub_arg_string(fcinfo, n, name);

	if (pg_strcasecmp(word, first) != 0 && pg_strcasecmp(word, second) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be \"%s\" or \"%s\", not \"%s\"", name, first,
					   second, word));
	return pg_strcasecmp(word, second) == 0;
}

int64
syncsub_arg_microseconds(FunctionCallInfo fcinfo, int n, const char *name)
{
	double seconds = DatumGetFloat8(
		DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"),
							syncsub_arg(fcinfo, n, name)));

	if (seconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be negative", name));
	return (int64) (Min(seconds, MAX_SECONDS) * USECS_PER_SEC);
}

TimestampTz
syncsub_arg_deadline(FunctionCallInfo fcinfo, int n, const char *name)
{
	return GetCurrentTimestamp() + syncsub_arg_microseconds(fcinfo, n, name);
}

bool
syncsub_call_may_commit(FunctionCallInfo fcinfo)
{
	return fcinfo->context && IsA(fcinfo->context, CallContext) &&
		   !castNode(CallContext, fcinfo->context)->atomic &&
		   !IsSubTransaction();
}

Tuplestorestate *
syncsub_begin_events_result(FunctionCallInfo fcinfo)
{
	InitMaterializedSRF(fcinfo, 0);

	/*
	 * The result has the type's columns, and gets rows that have the table's.
	 */
	syncsub_require_shape(SYNCSUB_EVENT_TYPE);
	return ((ReturnSetInfo *) fcinfo->resultinfo)->setResult;
}

void
syncsub_return_event(SyncsubEvent *event, void *fcinfo)
{
	ReturnSetInfo *result =
		(ReturnSetInfo *) ((FunctionCallInfo) fcinfo)->resultinfo;
	SyncsubEvent today = *event;
	bool upcast = syncsub_upcast(&today);

	tuplestore_putvalues(result->setResult, result->setDesc, today.values,
						 today.nulls);
	if (upcast)
		pfree(DatumGetPointer(today.values[EVENT_DATA]));
}
