/*-------------------------------------------------------------------------
 *
 * dcb_search.h
 *	  Finding the positions of the events that may match a query.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_DCB_SEARCH_H
#define SYNCSUB_STORE_DCB_SEARCH_H

#include "lib/binaryheap.h"

#include "event/dcb_query.h"
#include "store/dcb_index.h"

typedef struct SyncsubDcbSearch
{
	SyncsubScan keys;
	binaryheap *waiting; /* terms, by their next position */
	List *current;		 /* the terms that gave the latest position */
	int64 position;
} SyncsubDcbSearch;

extern void syncsub_dcb_search_begin(SyncsubDcbSearch *search,
									 const SyncsubQuery *query, int64 after);

/*
 * Returns the next candidate, or SYNCSUB_NO_POSITION.  Every match is a
 * candidate, whether it is committed or not, but not every candidate is a
 * match.
 */
extern int64 syncsub_dcb_search_next(SyncsubDcbSearch *search);

/* Does the event at the latest position match? */
extern bool syncsub_dcb_search_accepts(SyncsubDcbSearch *search,
									   const SyncsubEvent *event);

extern void syncsub_dcb_search_end(SyncsubDcbSearch *search);

#endif /* SYNCSUB_STORE_DCB_SEARCH_H */
