/*-------------------------------------------------------------------------
 *
 * xact.h
 *	  The worker's transactions, which leave the current memory context as it
 *	  is.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WORKER_XACT_H
#define SYNCSUB_WORKER_XACT_H

#include "subscription/handler.h"

/*
 * Begins a transaction at READ COMMITTED, and returns whether the extension
 * exists in our version.
 */
extern bool syncsub_worker_begin(void);

/*
 * Commits.  Deferred triggers run now and must not get the worker's own rights,
 * so pass the handler that has been called, if any.
 */
extern void syncsub_worker_commit(const SyncsubHandler *handler);

#endif /* SYNCSUB_WORKER_XACT_H */
