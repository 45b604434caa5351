/*-------------------------------------------------------------------------
 *
 * async.h
 *	  Delivering to an asynchronous subscription.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_ASYNC_H
#define SYNCSUB_REPLAY_ASYNC_H

#include "replay/run.h"

/* Delivers the next batch after the checkpoint, in the current transaction. */
extern SyncsubStep syncsub_async_step(SyncsubRun *run);

#endif /* SYNCSUB_REPLAY_ASYNC_H */
