/*-------------------------------------------------------------------------
 *
 * empty_range.h
 *	  Remembering the parts of the feed that have no event of some types.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_EMPTY_RANGE_H
#define SYNCSUB_STORE_EMPTY_RANGE_H

#include "utils/array.h"

/* Returns a position up to which there is no such event after this one. */
extern int64 syncsub_empty_range_skip(ArrayType *types, int64 after);

/* Notes that there is none in a range that ends at or below the head. */
extern void syncsub_empty_range_note(ArrayType *types, int64 after,
									 int64 up_to);

#endif /* SYNCSUB_STORE_EMPTY_RANGE_H */
