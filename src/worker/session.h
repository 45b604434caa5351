/*-------------------------------------------------------------------------
 *
 * session.h
 *	  A worker's session and its transactions, which leave the current memory
 *	  context as it is.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WORKER_SESSION_H
#define SYNCSUB_WORKER_SESSION_H

#include "pg/role.h"
#include "subscription/subscription.h"

extern void syncsub_session_connect(Oid database);

typedef void (*SyncsubWork)(void *arg);

/*
 * Runs a transaction at READ COMMITTED, if the extension exists in our version.
 * If that fails, it rolls back and returns the error.
 */
extern ErrorData *syncsub_session_try(SyncsubWork work, void *arg);

/*
 * Does the same for work that may call the subscription's handler, as the owner
 * of that, or with NULL for work that may call any.
 *  The work sets *committer if it has called any.  Nothing is left
 * of that in the session afterwards.  If a call took too long, *exceeded is the
 * limit in milliseconds, and otherwise 0.
 */
extern ErrorData *syncsub_session_try_as(SyncsubSubscription *subscription,
										 const SyncsubCommitter *committer,
										 SyncsubWork work, void *arg,
										 int *exceeded);

#endif /* SYNCSUB_WORKER_SESSION_H */
