/*-------------------------------------------------------------------------
 *
 * dcb.h
 *	  Reading a consistency boundary, and checking that it has not moved.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_DCB_H
#define SYNCSUB_STORE_DCB_H

#include "nodes/pg_list.h"

#include "event/dcb_query.h"

/* Gets each match in position order.  The event is valid during the call. */
typedef void (*SyncsubEventSink)(SyncsubEvent *event, void *arg);

/*
 * Reads at most so many matches after a position.  Returns the position up to
 * which, short of that limit, it has found all that there will ever be.
 */
extern int64 syncsub_dcb_read_matches(const SyncsubQuery *query, int64 after,
									  int64 limit, SyncsubEventSink sink,
									  void *arg);

typedef struct SyncsubMatch
{
	int64 position;			   /* 0 if there is no match */
	TransactionId open_writer; /* of the match, if it is uncommitted */
	bool own;				   /* this transaction appended it */
} SyncsubMatch;

/*
 * Finds the first match after a position, under the query's DCB locks.
 *
 * A match up to that position which is still uncommitted is "late": the caller
 * cannot have seen it.  Unless "late" is NULL those count too, and are noted in
 * that list, so that they still count when the caller has waited for their
 * commit.
 */
extern SyncsubMatch syncsub_dcb_find_conflict(const SyncsubQuery *query,
											  int64 after, List **late);

#endif /* SYNCSUB_STORE_DCB_H */
