/*-------------------------------------------------------------------------
 *
 * append_lock.h
 *	  The short locks that an append holds from its checks until its rows are
 *	  in.
 *
 * This module is their only owner.  Each function that takes a lock does
 * nothing if the lock is held already, so a decider can take them before it
 * reads, and the append then simply finds them in place.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_APPEND_LOCK_H
#define SYNCSUB_STORE_APPEND_LOCK_H

#include "store/dcb_lock.h"
#include "store/stream.h"

#define SYNCSUB_MAX_DECIDER_QUEUES 15

/* The locks are listed in the order in which they are taken. */
typedef struct SyncsubAppendLocks
{
	uint64 queues[SYNCSUB_MAX_DECIDER_QUEUES];
	int nqueues;
	SyncsubStream stream; /* its id is NULL unless it is locked */
	CommandId stream_read_at;
	bool has_first_id;
	uint64 first_id;
	SyncsubDcbLocks dcb;
} SyncsubAppendLocks;

/* Starts with no lock held. */
extern void syncsub_append_locks_init(SyncsubAppendLocks *locks);

/* Queues a decider behind others on its query, if they or it met a conflict. */
extern void syncsub_append_lock_queues(SyncsubAppendLocks *locks,
									   const SyncsubQuery *query,
									   bool met_conflict);

/* Afterwards locks->stream has the stream's true version. */
extern void syncsub_append_lock_stream(SyncsubAppendLocks *locks,
									   text *stream_id);

/* Does the same, but returns false instead of waiting. */
extern bool syncsub_append_try_lock_stream(SyncsubAppendLocks *locks,
										   text *stream_id);

/*
 * For events without a stream, keeps a retry out while the original is
 * inserted.
 */
extern void syncsub_append_lock_first_id(SyncsubAppendLocks *locks,
										 const text *id);

/* Takes the DCB locks for adding the batch, on a condition that may be NULL. */
extern void syncsub_append_lock_dcb(SyncsubAppendLocks *locks,
									const SyncsubBatch *batch,
									const SyncsubQuery *condition);

/* Releases all but the first id, which is needed until the ids are indexed. */
extern void syncsub_append_unlock_for_ids(SyncsubAppendLocks *locks);
extern void syncsub_append_unlock(SyncsubAppendLocks *locks);

/* Releases all of the locks, and waits until another transaction has ended. */
extern void syncsub_append_unlock_and_wait(SyncsubAppendLocks *locks,
										   TransactionId xid);

#endif /* SYNCSUB_STORE_APPEND_LOCK_H */
