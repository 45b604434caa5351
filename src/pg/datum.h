/*-------------------------------------------------------------------------
 *
 * datum.h
 *	  Small operations on text and array values.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_DATUM_H
#define SYNCSUB_PG_DATUM_H

#include "utils/array.h"
#include "utils/hsearch.h"

/* These compare text byte by byte. */
extern bool syncsub_text_equal(Datum a, Datum b);
extern bool syncsub_text_is(Datum value, const char *word);

/* Raises unless a name of this many bytes is allowed. */
extern void syncsub_check_name(Size bytes, const char *what);

/* Unpacks a text[] without nulls, and returns the number of elements. */
extern int syncsub_unpack_texts(Datum array, Datum **elements);

/* Returns the elements of a bigint[] without nulls. */
extern const int64 *syncsub_unpack_positions(ArrayType *array, int *count);

/* Tells whether an array of any type is not empty. */
extern bool syncsub_has_elements(Datum array);

/*
 * Converts a string to UTF-8, or returns it as it is, perhaps unterminated, if
 * it needs no conversion.  In SQL_ASCII the bytes are taken as they are.
 */
extern const char *syncsub_to_utf8(const char *chars, int length);

/* Tests a string against one of PostgreSQL's regular expressions. */
extern bool syncsub_matches(const char *string, const char *pattern);

/*
 * A list that grows, in the memory context of its first addition.  Start with
 * zeroes.
 */
typedef struct SyncsubPositionList
{
	int64 *positions;
	int count;
	int capacity;
} SyncsubPositionList;

extern void syncsub_positions_add(SyncsubPositionList *list, int64 position);

/* Returns it as a bigint[]. */
extern ArrayType *syncsub_positions_array(const SyncsubPositionList *list);

/*
 * Makes a hash table in the current memory context.  Its entries begin with a
 * "text *", which is not copied.
 */
extern HTAB *syncsub_text_table(const char *name, Size entry_size);

#endif /* SYNCSUB_PG_DATUM_H */
