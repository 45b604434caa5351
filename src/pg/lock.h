/*-------------------------------------------------------------------------
 *
 * lock.h
 *	  The heavyweight locks that syncsub takes, and their order.
 *
 * A write takes the writers' lock, exclusive subscriptions' locks by id, a
 * decider's queues, the stream or the first id, the DCB locks, the head lock
 * and positions, in that order.  Each protocol is explained in the module that
 * owns it.
 *
 * A "short" lock is released within the call that took it.  Locks that stand
 * for no relation show in pg_locks as "userlock", with the kind in objsubid, so
 * they cannot collide with users' advisory locks.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_LOCK_H
#define SYNCSUB_PG_LOCK_H

#include "storage/lock.h"

/* The view syncsub_locks knows these numbers, so add new kinds at the end. */
typedef enum SyncsubLockKind
{
	SYNCSUB_LOCK_STREAM = 0x5301, /* store/stream.c */
	SYNCSUB_LOCK_STREAM_QUEUE,	  /* store/stream.c */
	SYNCSUB_LOCK_FIRST_ID,		  /* store/append_lock.c */
	SYNCSUB_LOCK_DECIDER_QUEUE,	  /* store/append_lock.c */
	SYNCSUB_LOCK_DCB,			  /* store/dcb_lock.c */
	SYNCSUB_LOCK_HEAD,			  /* store/head.c */
	SYNCSUB_LOCK_ERASURE,		  /* pool/make_way.c */
	SYNCSUB_LOCK_REPLAY,		  /* pool/make_way.c */
	SYNCSUB_LOCK_WORKER_REQUEST,  /* pool/request.c */
	SYNCSUB_LOCK_RESTORE,		  /* store/restore.c */
	SYNCSUB_LOCK_BATCH,			  /* replay/batch.c */
	SYNCSUB_LOCK_SINCE,			  /* its key is when its holder took another */
	SYNCSUB_LOCK_STREAM_REBUILD,  /* replay/procedure.c */
	SYNCSUB_LOCK_TIMERS,		  /* store/timers.c */
	SYNCSUB_LOCK_LONG_POLL		  /* pg/sleep.c counts its holders */
} SyncsubLockKind;

extern LOCKTAG syncsub_lock_tag(SyncsubLockKind kind, uint64 key);

/* Returns the key for a lock on a name. */
extern uint64 syncsub_lock_key(const text *name);

/* Unless it is unlocked, such a lock goes when its (sub)transaction aborts. */
extern void syncsub_lock(SyncsubLockKind kind, uint64 key, LOCKMODE mode);
extern void syncsub_unlock(SyncsubLockKind kind, uint64 key, LOCKMODE mode);

/* Returns false instead of waiting. */
extern bool syncsub_try_lock(SyncsubLockKind kind, uint64 key, LOCKMODE mode);

/* Takes a shared lock that even a rollback to a savepoint keeps. */
extern void syncsub_lock_until_end(SyncsubLockKind kind, uint64 key);

/* Tells whether this backend holds the lock in just this mode. */
extern bool syncsub_lock_is_ours(SyncsubLockKind kind, uint64 key,
								 LOCKMODE mode);

/* Tells whether any backend holds or awaits the lock, in any mode. */
extern bool syncsub_lock_is_taken(SyncsubLockKind kind, uint64 key);

/* Returns the lowest key of this kind that anybody holds, or else the limit. */
extern uint64 syncsub_lowest_lock_key(SyncsubLockKind kind, uint64 limit);

/* Waits until a transaction has ended. */
extern void syncsub_wait_for_transaction(TransactionId xid);

#endif /* SYNCSUB_PG_LOCK_H */
