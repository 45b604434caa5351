/*-------------------------------------------------------------------------
 *
 * matcher.h
 *	  Finding the positions of the events that may match a query.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_MATCHER_H
#define SYNCSUB_MATCHER_H

#include "lib/binaryheap.h"

#include "keys.h"
#include "query.h"

typedef struct SyncsubMatcher
{
	SyncsubScan keys;
	binaryheap *waiting; /* terms, by their next position */
	List *current;		 /* the terms that gave the latest position */
	int64 position;
} SyncsubMatcher;

extern void syncsub_matcher_begin(SyncsubMatcher *matcher,
								  const SyncsubQuery *query, int64 after);

/*
 * The next candidate, or SYNCSUB_NO_POSITION.  Every match is one, whether it
 * is committed or not, but a candidate need be no match.
 */
extern int64 syncsub_matcher_next(SyncsubMatcher *matcher);

/* Does the event at the latest position match? */
extern bool syncsub_matcher_accepts(SyncsubMatcher *matcher,
									const SyncsubEvent *event);

extern void syncsub_matcher_end(SyncsubMatcher *matcher);

#endif /* SYNCSUB_MATCHER_H */
