/*-------------------------------------------------------------------------
 *
 * partitions.h
 *	  The partitions of a subscription, and their checkpoints.
 *
 * A partition has got as far as its own row says, or as the subscription's
 * checkpoint if that is further.  So one update moves on all partitions that
 * have nothing to do.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_PARTITIONS_H
#define SYNCSUB_SUBSCRIPTION_PARTITIONS_H

#include "utils/array.h"

#include "store/table_scan.h"
#include "subscription/options.h"

/* The columns of syncsub_partitions. */
enum
{
	PARTITION_SUBSCRIPTION,
	PARTITION_NUMBER,
	PARTITION_CHECKPOINT,
	PARTITION_GENERATION,
	PARTITION_RECEIPT,
	PARTITION_FROM,
	PARTITION_UP_TO,
	PARTITION_ALONE,
	PARTITION_STREAM,
	PARTITION_MISSES,
	PARTITION_TIME,
	PARTITION_UNTIL,
	PARTITION_SUSPECT_UP_TO,
	PARTITION_NCOLUMNS
};

typedef struct SyncsubPartitions
{
	int count; /* 0 without partitions; the first checkpoint is valid anyway */
	int64 checkpoints[SYNCSUB_MAX_PARTITIONS];
} SyncsubPartitions;

/*
 * Returns the partition of a stream, which is empty for events without one.
 * With no partitions it is 0.
 */
extern int syncsub_partition_of(const text *stream, int count);

/*
 * Reads the partitions as last committed, given the subscription's checkpoint.
 */
extern void syncsub_partitions_read(SyncsubPartitions *partitions,
									int64 subscription, int64 checkpoint);

/*
 * Tells whether there are so many now.  With one of them locked, that cannot
 * change.
 */
extern bool syncsub_partitions_count_is(int64 subscription, int count);

/*
 * Returns the checkpoint of the stream's partition, and that of the one that is
 * furthest.
 */
extern int64 syncsub_partitions_checkpoint(const SyncsubPartitions *partitions,
										   const text *stream);
extern int64 syncsub_partitions_furthest(const SyncsubPartitions *partitions);

/* Moves a scan of the partitions to one of them. */
extern bool syncsub_partition_find(SyncsubScan *scan, int64 subscription,
								   int partition);

/* Returns false if the row is gone, or busy. */
extern bool syncsub_partition_try_lock(int64 subscription, int partition);
extern void syncsub_partition_save(int64 subscription, int partition,
								   int64 checkpoint);

/*
 * Locks all partitions of a subscription.  Lock its
 * checkpoint first.
 */
extern void syncsub_partitions_lock(int64 subscription);

/*
 * Replaces the locked partitions, none of which is beyond the subscription's
 * checkpoint.
 */
extern void syncsub_partitions_replace(int64 subscription, int count);

/* Deletes the rows of these subscriptions, but for those that are locked. */
extern void syncsub_partitions_delete_idle(ArrayType *subscriptions);

/*
 * For erasure: locks the partitions of all subscriptions but pull
 * subscriptions.
 */
extern void syncsub_partitions_lock_all(void);

/*
 * A condition on a row of checkpoints.  Erasure must not wait for consumers of
 * other streams.
 */
#define SYNCSUB_NOT_PULL                                                       \
	"subscription NOT IN (SELECT number FROM @.syncsub_subscriptions WHERE mode = 'pull')"

#endif /* SYNCSUB_SUBSCRIPTION_PARTITIONS_H */
