/*-------------------------------------------------------------------------
 *
 * streams.h
 *	  Resetting some streams of a projection, and replaying their events.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_STREAMS_H
#define SYNCSUB_REPLAY_STREAMS_H

#include "replay/batch.h"
#include "subscription/checkpoint.h"

/*
 * Gives the handler all of the streams' events, and removes their misses.  An
 * asynchronous one gets only those up to its checkpoints.  Unless the
 * checkpoint names a reset function, the configured one is called.
 *
 * The caller has locked the checkpoints, holds the streams of a synchronous
 * subscription, and has pinned the cache.  The list is of "text *".
 */
extern void syncsub_streams_rebuild(SyncsubSubscription *subscription,
									const SyncsubCheckpoint *checkpoint,
									List *streams, SyncsubBatcher *batcher);

/* Does the same with only the events that the handler has had. */
extern void syncsub_streams_repeat(SyncsubSubscription *subscription,
								   const SyncsubCheckpoint *checkpoint,
								   text *stream);

#endif /* SYNCSUB_REPLAY_STREAMS_H */
