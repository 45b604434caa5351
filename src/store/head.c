/*-------------------------------------------------------------------------
 *
 * head.c
 *	  Computing the head: the position up to which every writer has finished.
 *
 * Positions commit out of order, so a reader must know how far the log is
 * settled.  Before it draws its first position, a writer takes a shared lock
 * whose key is the last position drawn so far, and keeps it until its transaction
 * ends, prepared or not.  Nobody ever waits for these locks; they are there to be
 * seen.
 *
 * A reader reads the sequence, then finds the lowest such key, then takes its
 * snapshot.  A position at or below the sequence's value was drawn before the
 * reader looked, so its writer either still has a lower key or has ended, and
 * then the snapshot shows the outcome.  The lesser of the two is the head.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"

#include "pg/lock.h"
#include "store/head.h"
#include "store/position.h"
#include "store/replica.h"
#include "store/writers_lock.h"

/* What was settled once stays settled, for as long as the sequence exists. */
static Oid known_sequence = InvalidOid;
static int64 known_head = 0;

void
syncsub_head_hold_back(void)
{
	static FullTransactionId locked_in = {0};
	FullTransactionId transaction = GetTopFullTransactionId();

	Assert(syncsub_writers_lock_is_ours());
	if (FullTransactionIdEquals(locked_in, transaction))
		return;
	syncsub_lock_until_end(SYNCSUB_LOCK_FEED, syncsub_position_before_draw());
	locked_in = transaction;
}

int64
syncsub_head_known(void)
{
	return known_sequence == syncsub_extension()->rels[SYNCSUB_POSITIONS] ?
			   known_head :
			   0;
}

int64
syncsub_head_compute(void)
{
	int64 known = syncsub_head_known();
	int64 last;

	syncsub_refuse_on_replica("reading the feed");
	last = syncsub_position_last_durable();
	known_head = last <= known ?
					 last :
					 (int64) syncsub_lowest_lock_key(SYNCSUB_LOCK_FEED, last);
	known_sequence = syncsub_extension()->rels[SYNCSUB_POSITIONS];

	/* A writer's key is too low if others drew positions while it was locking. */
	if (last > known)
		known_head = Max(known_head, known);
	return known_head;
}
