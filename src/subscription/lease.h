/*-------------------------------------------------------------------------
 *
 * lease.h
 *	  The lease on a partition of a pull subscription.
 *
 * A partition has one lease at most, which is kept in its row.  That is what
 * keeps each stream with one consumer at a time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_LEASE_H
#define SYNCSUB_SUBSCRIPTION_LEASE_H

#include "datatype/timestamp.h"
#include "utils/array.h"

typedef struct SyncsubLease
{
	int64 subscription;
	int partition;
	int64 checkpoint;
	int64 suspect_up_to; /* the feed's events up to here are given out singly */

	bool is_taken; /* if not, the remaining fields mean nothing */
	int64 receipt; /* negated if an erasure has revoked it */
	TransactionId changed_by;
	int64 from; /* the positions of the unfinished events */
	int64 up_to;
	bool alone;	  /* was there just one event? */
	text *stream; /* whose misses they are; NULL if they are from the feed */
	Datum
		misses; /* with a stream, their positions: a bigint[], maybe toasted */
	int64 microseconds;
	TimestampTz until;
} SyncsubLease;

/* Tells whether the next function would succeed just now. */
extern bool syncsub_lease_is_free(int64 subscription, int partition);

/*
 * Locks and reads a partition, unless it is with a consumer or a transaction.
 * Any lease that it has has run out.
 */
extern bool syncsub_lease_lock_if_free(SyncsubLease *lease, int64 subscription,
									   int partition);

/*
 * Waits for a partition, and locks and reads it.  Returns false if it is gone
 * or has another receipt.
 */
extern bool syncsub_lease_lock(SyncsubLease *lease, int64 subscription,
							   int partition, int64 receipt);

/* Writes a locked partition. */
extern void syncsub_lease_save(const SyncsubLease *lease);

/* Does the same, and has the lease run from the transaction's commit. */
extern void syncsub_lease_renew(SyncsubLease *lease);

/* Returns the positions in a range of a locked lease's misses. */
extern ArrayType *syncsub_lease_misses(const SyncsubLease *lease, int64 from,
									   int64 up_to);

/* Returns the position of the last leased event, as last committed, or 0. */
extern int64 syncsub_lease_end(int64 subscription, int partition);

/*
 * Writes a partition, which keeps consumers with older snapshots off it, and
 * revokes its lease if that has any of a stream's erased events, or is from the
 * feed and spans one.  The lease still runs its time, and the erasing
 * transaction can still use it.
 */
extern void syncsub_lease_revoke(int64 subscription, int partition,
								 const text *stream, ArrayType *positions,
								 bool deleted);

/* Locks all partitions and ends their leases, whose events are about to go. */
extern void syncsub_leases_drop_all(void);

#endif /* SYNCSUB_SUBSCRIPTION_LEASE_H */
