/*-------------------------------------------------------------------------
 *
 * dcb_lock.h
 *	  The short locks that order the reads and writes of consistency boundaries.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_DCB_LOCK_H
#define SYNCSUB_STORE_DCB_LOCK_H

#include "event/dcb_query.h"

/* There are 64 DCB locks, and bit n of a set stands for lock n. */
typedef struct SyncsubDcbLocks
{
	uint64 reading; /* nobody may be adding events under these */
	uint64 writing; /* we are adding events under these */
} SyncsubDcbLocks;

#define SYNCSUB_ALL_DCB_LOCKS PG_UINT64_MAX

/*
 * Returns locks of which the writer of any matching event takes at least one.
 */
extern uint64 syncsub_dcb_locks_of_query(const SyncsubQuery *query);

/* Returns zero if and only if none of the events takes part in boundaries. */
extern uint64 syncsub_dcb_locks_of_batch(const SyncsubBatch *batch);

/* Between these two, wait for no transaction and run no user's code. */
extern void syncsub_dcb_lock(SyncsubDcbLocks locks);
extern void syncsub_dcb_unlock(SyncsubDcbLocks locks);

/*
 * These tell what this backend holds.  They are slow, and meant for assertions.
 */
extern bool syncsub_dcb_holds_any_lock(void);
extern bool syncsub_dcb_holds_read_locks(const SyncsubQuery *query);

#endif /* SYNCSUB_STORE_DCB_LOCK_H */
