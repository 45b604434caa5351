/*-------------------------------------------------------------------------
 *
 * exclusive_lock.h
 *	  The turns that writers take for exclusive subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_EXCLUSIVE_LOCK_H
#define SYNCSUB_SUBSCRIPTION_EXCLUSIVE_LOCK_H

#include "subscription/cache.h"

/*
 * Waits for the subscription's turn, and keeps it until the transaction ends.
 */
extern void syncsub_exclusive_lock(SyncsubSubscription *subscription);

/* The turns that a write of these events lacks, in the order to take them. */
extern List *syncsub_exclusive_locks_needed(const SyncsubCache *cache,
											const SyncsubBatch *batch);
extern void syncsub_exclusive_lock_all(List *subscriptions);

#endif /* SYNCSUB_SUBSCRIPTION_EXCLUSIVE_LOCK_H */
