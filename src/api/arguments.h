/*-------------------------------------------------------------------------
 *
 * arguments.h
 *	  Unpacking and checking the arguments of SQL-callable functions.
 *
 * No function that users call is STRICT: a NULL where a value is needed is an
 * error, never a write that silently did not happen.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_API_ARGUMENTS_H
#define SYNCSUB_API_ARGUMENTS_H

#include "fmgr.h"
#include "utils/array.h"

/* Raises if the argument is NULL. */
extern Datum syncsub_arg(FunctionCallInfo fcinfo, int n, const char *name);

/* A stream id, subscription id or the like: not NULL, empty or too long. */
extern text *syncsub_arg_name(FunctionCallInfo fcinfo, int n, const char *name);

/* One or more such names, or NULL if the argument is. */
extern ArrayType *syncsub_arg_names(FunctionCallInfo fcinfo, int n,
									const char *name);

/* A version, position or count: not negative. */
extern int64 syncsub_arg_count(FunctionCallInfo fcinfo, int n, const char *name,
							   int64 if_null);

/* One of two words, in any case.  Returns it as spelled here. */
extern const char *syncsub_arg_choice(FunctionCallInfo fcinfo, int n,
									  const char *name, const char *first,
									  const char *second);

/* Raises unless a name of this many bytes is allowed. */
extern void syncsub_check_name(Size bytes, const char *what);

/* Unpacks a text[] without nulls, and returns the number of elements. */
extern int syncsub_unpack_texts(Datum array, Datum **elements);

/* The elements of a bigint[] without nulls. */
extern const int64 *syncsub_unpack_positions(ArrayType *array, int *count);

#endif /* SYNCSUB_API_ARGUMENTS_H */
