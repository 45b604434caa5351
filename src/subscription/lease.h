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

/* An erasure gives a lease this receipt, which no consumer has. */
#define SYNCSUB_REVOKED 0

typedef struct SyncsubLease
{
	int64 subscription;
	int partition;
	int64 checkpoint;
	int64 suspect_up_to; /* the feed's events up to here are given out singly */

	bool is_taken; /* if not, the remaining fields mean nothing */
	int64 receipt;
	int64 from; /* the positions of the unfinished events */
	int64 up_to;
	bool alone;	  /* was there just one event? */
	text *stream; /* whose misses they are; NULL if they are from the feed */
	int64 microseconds;
	TimestampTz until;
} SyncsubLease;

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

/*
 * Revokes a locked partition's lease if it spans any of these positions.  It
 * still runs its time.
 */
extern void syncsub_lease_revoke(int64 subscription, int partition,
								 ArrayType *positions);

/*
 * Ends all leases, whose events are gone.  The caller has locked all
 * partitions.
 */
extern void syncsub_leases_drop_all(void);

#endif /* SYNCSUB_SUBSCRIPTION_LEASE_H */
