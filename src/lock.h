/*-------------------------------------------------------------------------
 *
 * lock.h
 *	  The heavyweight locks that syncsub takes, and their order.
 *
 * The order is: the writers' lock, exclusive turns by id, then the stream.
 * Each protocol is explained in the module that owns it.
 *
 * Locks that stand for no relation show in pg_locks as "userlock", with the
 * kind in objsubid, so they cannot collide with users' advisory locks.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_LOCK_H
#define SYNCSUB_LOCK_H

#include "storage/lock.h"

typedef enum SyncsubLockKind
{
	SYNCSUB_LOCK_STREAM = 0x5301,
	SYNCSUB_LOCK_STREAM_QUEUE,
	SYNCSUB_LOCK_FIRST_ID
} SyncsubLockKind;

extern LOCKTAG syncsub_lock_tag(SyncsubLockKind kind, uint64 key);

/* The key for a lock on a name. */
extern uint64 syncsub_lock_key(const text *name);

/* A lock that its taker releases, or else the (sub)transaction's abort. */
extern void syncsub_lock(SyncsubLockKind kind, uint64 key, LOCKMODE mode);
extern void syncsub_unlock(SyncsubLockKind kind, uint64 key, LOCKMODE mode);

/* Waits until a transaction ends.  Hold no short lock while calling this. */
extern void syncsub_await(TransactionId xid);

/*
 * The writers' lock.  Every writer joins it until its transaction ends, so
 * whoever holds the writers has waited for all open ones and keeps new ones
 * out until it commits.
 */
extern void syncsub_join_writers(void);
extern void syncsub_hold_writers(void);

/* Takes back one syncsub_hold_writers(), under which nothing was changed. */
extern void syncsub_release_writers(void);

#endif /* SYNCSUB_LOCK_H */
