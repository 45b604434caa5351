/*-------------------------------------------------------------------------
 *
 * untagged.h
 *	  The types that have stream events without tags.
 *
 * Such events take no part in boundaries.  A query that names their type, and
 * no tag, is meant to find them and would not, so it is refused.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_UNTAGGED_H
#define SYNCSUB_STORE_UNTAGGED_H

#include "event/dcb_query.h"

/*
 * Records the types of a batch's untagged stream events, after those have been
 * inserted.
 */
extern void syncsub_untagged_note(const SyncsubBatch *batch);

/* Raises 55000 if an item without tags names a type that has such an event. */
extern void syncsub_untagged_check(const SyncsubQuery *query);

#endif /* SYNCSUB_STORE_UNTAGGED_H */
