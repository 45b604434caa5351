/*-------------------------------------------------------------------------
 *
 * dcb_lock.h
 *	  The short locks that order reads and writes of boundaries.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_DCB_LOCK_H
#define SYNCSUB_STORE_DCB_LOCK_H

#include "event/dcb_query.h"

/* Bit n stands for gate n. */
typedef struct SyncsubDcbLocks
{
	uint64 reading; /* nobody may be adding events here */
	uint64 writing; /* we are adding events here */
} SyncsubDcbLocks;

#define SYNCSUB_ALL_DCB_LOCKS PG_UINT64_MAX

/* Gates of which every event that matches the query enters at least one. */
extern uint64 syncsub_dcb_locks_of_query(const SyncsubQuery *query);

/* Zero if and only if none of the events takes part in boundaries. */
extern uint64 syncsub_dcb_locks_of_batch(const SyncsubBatch *batch);

/* Wait for no transaction, and run no user's code, before unlocking. */
extern void syncsub_dcb_lock(SyncsubDcbLocks gates);
extern void syncsub_dcb_unlock(SyncsubDcbLocks gates);

#endif /* SYNCSUB_STORE_DCB_LOCK_H */
