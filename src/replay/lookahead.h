/*-------------------------------------------------------------------------
 *
 * lookahead.h
 *	  Knowing which events each partition is to get next.
 *
 * One pass over the log serves all partitions.  What it finds is settled, and
 * does not depend on any checkpoint, so each process keeps its own.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_LOOKAHEAD_H
#define SYNCSUB_REPLAY_LOOKAHEAD_H

#include "access/transam.h"

#include "pg/datum.h"
#include "subscription/partitions.h"
#include "subscription/subscription.h"

/*
 * The positions of all of a partition's events in a range, but for those of
 * other types.
 */
typedef struct SyncsubUpcoming
{
	SyncsubPositionList list;
	SyncsubPositionList places; /* where their rows were */
	int64 after;
	int64 up_to;
} SyncsubUpcoming;

/* Start with zeroes but for the first field. */
typedef struct SyncsubLookahead
{
	MemoryContext context; /* it is reset when all is forgotten */
	TransactionId version; /* of the subscription */
	int count;			   /* of partitions; without any, it is 1 */
	SyncsubUpcoming *partitions;

	/*
	 * What has been read after our own erasure holds only while that cannot
	 * have been undone.
	 */
	FullTransactionId erased_in;

	/* InvalidSubTransactionId if there was none. */
	SubTransactionId erased_before;

	int pass_rows; /* how many the next pass may read */
} SyncsubLookahead;

/*
 * Makes each range begin at its partition's checkpoint, and reads on for those
 * that have no event.  Returns false if another call would read further for one
 * of them.  The subscription must have been looked up after the head.
 */
extern bool syncsub_lookahead_update(SyncsubLookahead *lookahead,
									 SyncsubSubscription *subscription,
									 const SyncsubPartitions *checkpoints,
									 int64 head);

/* Returns a position up to which no partition has anything to do. */
extern int64 syncsub_lookahead_done_up_to(const SyncsubLookahead *lookahead);

/*
 * Goes through the partitions by the age of their next events, starting with a
 * position of 0.  Returns -1 at the end.
 */
extern int syncsub_lookahead_next_oldest(const SyncsubLookahead *lookahead,
										 int64 *position);

#endif /* SYNCSUB_REPLAY_LOOKAHEAD_H */
