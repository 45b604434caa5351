/*-------------------------------------------------------------------------
 *
 * exclusive_lock.h
 *	  The locks that let one transaction at a time write to an exclusive
 *	  subscription.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_EXCLUSIVE_LOCK_H
#define SYNCSUB_SUBSCRIPTION_EXCLUSIVE_LOCK_H

#include "subscription/cache.h"

/*
 * Waits for the subscription's lock, and keeps it until the transaction ends.
 */
extern void syncsub_exclusive_lock(const SyncsubSubscription *subscription);

/*
 * Returns the subscriptions whose lock a write of these events still needs, in
 * order.
 */
extern List *syncsub_exclusive_locks_needed(const SyncsubCache *cache,
											const SyncsubBatch *batch);
extern void syncsub_exclusive_lock_all(List *subscriptions);

/* Tells whether no other transaction has any of them just now. */
extern bool syncsub_exclusive_locks_are_free(List *subscriptions);

/* Deletes the rows of subscriptions that have been cancelled. */
extern void syncsub_exclusive_locks_delete(ArrayType *subscriptions);

#endif /* SYNCSUB_SUBSCRIPTION_EXCLUSIVE_LOCK_H */
