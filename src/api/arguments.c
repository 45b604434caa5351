/*-------------------------------------------------------------------------
 *
 * arguments.c
 *	  Unpacking and checking the arguments of SQL-callable functions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "pg/compat.h"
#include "api/arguments.h"
#include "pg/contract.h"

Datum
syncsub_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	if (PG_ARGISNULL(n))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be null", name));
	return PG_GETARG_DATUM(n);
}

void
syncsub_check_name(Size bytes, const char *what)
{
	if (bytes == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be empty", what));
	if (bytes > SYNCSUB_MAX_NAME_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s is too long", what),
				errdetail("It has %zu bytes, and the limit is %d.", bytes,
						  SYNCSUB_MAX_NAME_BYTES));
}

text *
syncsub_arg_name(FunctionCallInfo fcinfo, int n, const char *name)
{
	Datum value = syncsub_arg(fcinfo, n, name);

	syncsub_check_name(toast_raw_datum_size(value) - VARHDRSZ, name);
	return DatumGetTextPP(value);
}

int
syncsub_unpack_texts(Datum array, Datum **elements)
{
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false,
					  TYPALIGN_INT, elements, NULL, &count);
	return count;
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

const char *
syncsub_arg_choice(FunctionCallInfo fcinfo, int n, const char *name,
				   const char *first, const char *second)
{
	char *word = text_to_cstring(syncsub_arg_name(fcinfo, n, name));

	if (pg_strcasecmp(word, first) == 0)
		return first;
	if (pg_strcasecmp(word, second) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be \"%s\" or \"%s\", not \"%s\"", name, first,
					   second, word));
	return second;
}

const int64 *
syncsub_unpack_positions(ArrayType *array, int *count)
{
	*count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	return (const int64 *) ARR_DATA_PTR(array);
}
