/*-------------------------------------------------------------------------
 *
 * lock.h
 *	  The heavyweight locks that syncsub takes, and their order.
 *
 * The order is: the writers' lock, exclusive turns by id, the stream or
 * the first id, gates, the feed lock, positions.
 * Each protocol is explained in the module that owns it.
 *
 * Locks that stand for no relation show in pg_locks as "userlock", with the
 * kind in objsubid, so they cannot collide with users' advisory locks.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_LOCK_H
#define SYNCSUB_LOCK_H

#include "nodes/pg_list.h"
#include "storage/lock.h"

typedef enum SyncsubLockKind
{
	SYNCSUB_LOCK_STREAM = 0x5301,
	SYNCSUB_LOCK_STREAM_QUEUE,
	SYNCSUB_LOCK_FIRST_ID,
	SYNCSUB_LOCK_QUERY,
	SYNCSUB_LOCK_GATE,
	SYNCSUB_LOCK_FEED,
	SYNCSUB_LOCK_ERASURE,
	SYNCSUB_LOCK_RUN,
	SYNCSUB_LOCK_WORKER,
	SYNCSUB_LOCK_SUMMONS,
	SYNCSUB_LOCK_LAUNCH
} SyncsubLockKind;

extern LOCKTAG syncsub_lock_tag(SyncsubLockKind kind, uint64 key);

/* The key for a lock on a name. */
extern uint64 syncsub_lock_key(const text *name);

/* A lock that its taker releases, or else the (sub)transaction's abort. */
extern void syncsub_lock(SyncsubLockKind kind, uint64 key, LOCKMODE mode);
extern void syncsub_unlock(SyncsubLockKind kind, uint64 key, LOCKMODE mode);

/* A shared lock that even a rollback to a savepoint keeps. */
extern void syncsub_lock_until_end(SyncsubLockKind kind, uint64 key);

/* Does anybody hold it, in any mode? */
extern bool syncsub_lock_is_taken(SyncsubLockKind kind, uint64 key);

/* The lowest key of this kind that anybody holds, if it is below the limit. */
extern uint64 syncsub_lowest_lock_key(SyncsubLockKind kind, uint64 limit);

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

/* Holds the writers if that takes no longer than this. */
extern bool syncsub_try_hold_writers(int milliseconds);

/* The other transactions that have joined the writers by now. */
extern List *syncsub_open_writers(void);

/* Tells whether they have all ended, or waits until they have. */
extern bool syncsub_writers_have_ended(List *writers, bool wait);

#endif /* SYNCSUB_LOCK_H */
