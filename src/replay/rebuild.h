/*-------------------------------------------------------------------------
 *
 * rebuild.h
 *	  Rebuilding a projection from all history.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_REBUILD_H
#define SYNCSUB_REPLAY_REBUILD_H

#include "catalog/pg_proc.h"

#include "replay/handover.h"

/*
 * Sets the state to "rebuilding".  With a reset function it starts from the
 * beginning, and with NULL it continues an interrupted rebuild.
 */
extern void syncsub_rebuild_begin(const SyncsubRun *run, SyncsubState state,
								  Form_pg_proc reset);

/*
 * Takes the next step of a rebuild, new or interrupted, in the current
 * transaction.
 */
extern SyncsubStep syncsub_rebuild_step(SyncsubRun *run,
										SyncsubHandover *handover);

#endif /* SYNCSUB_REPLAY_REBUILD_H */
