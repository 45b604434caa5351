/*-------------------------------------------------------------------------
 *
 * lock.h
 *	  The heavyweight locks that syncsub takes, and their order.
 *
 * A write takes the writers' lock, exclusive turns by id, a decider's queues,
 * the stream or the first id, gates, the feed lock and positions, in that
 * order.  Each protocol is explained in the module that owns it.
 *
 * Locks that stand for no relation show in pg_locks as "userlock", with the
 * kind in objsubid, so they cannot collide with users' advisory locks.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_LOCK_H
#define SYNCSUB_PG_LOCK_H

#include "storage/lock.h"

typedef enum SyncsubLockKind
{
	SYNCSUB_LOCK_STREAM = 0x5301,
	SYNCSUB_LOCK_STREAM_QUEUE,
	SYNCSUB_LOCK_FIRST_ID,
	SYNCSUB_LOCK_DECIDER_QUEUE,
	SYNCSUB_LOCK_DCB,
	SYNCSUB_LOCK_FEED,
	SYNCSUB_LOCK_ERASURE,
	SYNCSUB_LOCK_REPLAY,
	SYNCSUB_LOCK_WORKER,
	SYNCSUB_LOCK_WORKER_REQUEST,
	SYNCSUB_LOCK_WORKER_LAUNCH
} SyncsubLockKind;

#define SYNCSUB_MAX_HANDOVER 16

/* Short locks that one module takes and another lets go. */
typedef struct SyncsubHandover
{
	int count;
	SyncsubLockKind kinds[SYNCSUB_MAX_HANDOVER];
	uint64 keys[SYNCSUB_MAX_HANDOVER];
} SyncsubHandover;

extern LOCKTAG syncsub_lock_tag(SyncsubLockKind kind, uint64 key);

/* The key for a lock on a name. */
extern uint64 syncsub_lock_key(const text *name);

/* A lock that its taker releases, or else the (sub)transaction's abort. */
extern void syncsub_lock(SyncsubLockKind kind, uint64 key, LOCKMODE mode);
extern void syncsub_unlock(SyncsubLockKind kind, uint64 key, LOCKMODE mode);

/* Takes a short lock that can be handed over, or lets all of them go. */
extern void syncsub_handover_lock(SyncsubHandover *handover,
								  SyncsubLockKind kind, uint64 key);
extern void syncsub_handover_release(SyncsubHandover *handover);

/* A shared lock that even a rollback to a savepoint keeps. */
extern void syncsub_lock_until_end(SyncsubLockKind kind, uint64 key);

/* Does anybody hold it, in any mode? */
extern bool syncsub_lock_is_taken(SyncsubLockKind kind, uint64 key);

/* The lowest key of this kind that anybody holds, if it is below the limit. */
extern uint64 syncsub_lowest_lock_key(SyncsubLockKind kind, uint64 limit);

/* Waits until a transaction ends.  Hold no short lock while calling this. */
extern void syncsub_wait_for_transaction(TransactionId xid);

#endif /* SYNCSUB_PG_LOCK_H */
