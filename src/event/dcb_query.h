/*-------------------------------------------------------------------------
 *
 * dcb_query.h
 *	  The queries that define consistency boundaries.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_EVENT_DCB_QUERY_H
#define SYNCSUB_EVENT_DCB_QUERY_H

#include "utils/jsonb.h"

#include "event/event.h"
#include "event/name_set.h"

/* Any of the types and all of the tags.  An empty set does not restrict. */
typedef struct SyncsubQueryItem
{
	SyncsubNames types;
	SyncsubNames tags;
} SyncsubQueryItem;

/* Any of the items.  The query [] has one item, with two empty sets. */
typedef struct SyncsubQuery
{
	SyncsubQueryItem *items;
	int count;
} SyncsubQuery;

/* Errors call the query by the argument's name. */
extern SyncsubQuery *syncsub_parse_query(Jsonb *input, const char *name);

/* Only events with a tag, or without a stream, take part in boundaries. */
extern bool syncsub_in_boundaries(const SyncsubEvent *event);

extern bool syncsub_item_matches(const SyncsubQueryItem *item,
								 const SyncsubEvent *event);

#endif /* SYNCSUB_EVENT_DCB_QUERY_H */
