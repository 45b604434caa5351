/*-------------------------------------------------------------------------
 *
 * datum.c
 *	  Small operations on text and array values.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "pg/compat.h"
#include "pg/contract.h"
#include "pg/datum.h"

bool
syncsub_text_equal(Datum a, Datum b)
{
	return DatumGetBool(DirectFunctionCall2Coll(texteq, C_COLLATION_OID, a, b));
}

bool
syncsub_text_is(Datum value, const char *word)
{
	text *string = DatumGetTextPP(value);

	return VARSIZE_ANY_EXHDR(string) == strlen(word) &&
		   memcmp(VARDATA_ANY(string), word, strlen(word)) == 0;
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

int
syncsub_unpack_texts(Datum array, Datum **elements)
{
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false,
					  TYPALIGN_INT, elements, NULL, &count);
	return count;
}

const int64 *
syncsub_unpack_positions(ArrayType *array, int *count)
{
	*count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	return (const int64 *) ARR_DATA_PTR(array);
}

bool
syncsub_has_elements(Datum array)
{
	return ARR_NDIM(DatumGetArrayTypeP(array)) > 0;
}

const char *
syncsub_to_utf8(const char *chars, int length)
{
	if (GetDatabaseEncoding() == PG_SQL_ASCII)
		return chars;
	return pg_server_to_any(chars, length, PG_UTF8);
}

bool
syncsub_matches(const char *string, const char *pattern)
{
	return DatumGetBool(DirectFunctionCall2Coll(textregexeq, C_COLLATION_OID,
												CStringGetTextDatum(string),
												CStringGetTextDatum(pattern)));
}

void
syncsub_positions_add(SyncsubPositionList *list, int64 position)
{
	if (list->count == list->capacity)
	{
		Size size;

		list->capacity = Max(2 * list->capacity, 8);
		size = sizeof(int64) * list->capacity;
		list->positions = list->positions ? repalloc(list->positions, size) :
											palloc(size);
	}
	list->positions[list->count++] = position;
}

ArrayType *
syncsub_positions_array(const SyncsubPositionList *list)
{
	Datum *elements = palloc(sizeof(Datum) * list->count);

	for (int i = 0; i < list->count; i++)
		elements[i] = Int64GetDatum(list->positions[i]);
	return construct_array(elements, list->count, INT8OID, sizeof(int64),
						   FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
}

static uint32
hash_text(const void *key, Size keysize)
{
	const text *string = *(text *const *) key;

	return hash_bytes((const unsigned char *) VARDATA_ANY(string),
					  (int) VARSIZE_ANY_EXHDR(string));
}

static int
compare_texts(const void *a, const void *b, Size keysize)
{
	return !syncsub_text_equal(PointerGetDatum(*(text *const *) a),
							   PointerGetDatum(*(text *const *) b));
}

HTAB *
syncsub_text_table(const char *name, Size entry_size)
{
	HASHCTL control = {.keysize = sizeof(text *),
					   .entrysize = entry_size,
					   .hash = hash_text,
					   .match = compare_texts,
					   .hcxt = CurrentMemoryContext};

	return hash_create(name, 16, &control,
					   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}
