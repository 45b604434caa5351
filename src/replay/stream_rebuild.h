/*-------------------------------------------------------------------------
 *
 * stream_rebuild.h
 *	  Rebuilding a projection stream by stream, while its subscription runs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_STREAM_REBUILD_H
#define SYNCSUB_REPLAY_STREAM_REBUILD_H

#include "replay/run.h"

/* Start with zeroes but for the first field. */
typedef struct SyncsubStreamRebuild
{
	bool in_one_transaction; /* with writers locked out from its start */
	int64 size;				 /* of the next batch, in events */
	bool met_delivery; /* did the last batch give way to a best-effort write? */
} SyncsubStreamRebuild;

/*
 * Starts from the first stream.  With NULL, the configured reset function is
 * called.  The subscription's row is locked.
 */
extern void syncsub_stream_rebuild_begin(const SyncsubRun *run,
										 Form_pg_proc reset);

/*
 * Takes the next step of such a rebuild, new or interrupted, in the current
 * transaction.
 */
extern SyncsubStep syncsub_stream_rebuild_step(SyncsubStreamRebuild *rebuild,
											   SyncsubRun *run);

#endif /* SYNCSUB_REPLAY_STREAM_REBUILD_H */
