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
typedef struct SyncsubGates
{
	uint64 watched; /* nobody may be adding events here */
	uint64 entered; /* we are adding events here */
} SyncsubGates;

#define SYNCSUB_ALL_GATES PG_UINT64_MAX

/* Gates of which every event that matches the query enters at least one. */
extern uint64 syncsub_gates_of_query(const SyncsubQuery *query);

/* Zero if and only if none of the events takes part in boundaries. */
extern uint64 syncsub_gates_of_batch(const SyncsubBatch *batch);

/* Wait for no transaction, and run no user's code, before unlocking. */
extern void syncsub_gates_lock(SyncsubGates gates);
extern void syncsub_gates_unlock(SyncsubGates gates);

#endif /* SYNCSUB_STORE_DCB_LOCK_H */
