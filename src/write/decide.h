/*-------------------------------------------------------------------------
 *
 * decide.h
 *	  Deciding on a command: read, decide and write in one call.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WRITE_DECIDE_H
#define SYNCSUB_WRITE_DECIDE_H

#include "delivery/callback.h"
#include "store/dcb.h"

typedef struct SyncsubCommand
{
	/* What to decide on: one of a stream and a query. */
	text *stream_id;
	int64 after_version;
	Jsonb *query;

	SyncsubDecider decider;
	Jsonb *command;
	text *id; /* may be NULL */
	Oid side_effect;

	/* Gets the new events, or for a repeated command the stored ones. */
	SyncsubEventSink sink;
	void *sink_arg;
} SyncsubCommand;

extern void syncsub_run_command(const SyncsubCommand *command);

#endif /* SYNCSUB_WRITE_DECIDE_H */
