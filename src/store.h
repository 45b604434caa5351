/*-------------------------------------------------------------------------
 *
 * store.h
 *	  Appending events.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_H
#define SYNCSUB_STORE_H

#include "event.h"
#include "insert.h"

#define SYNCSUB_ANY_VERSION (-1)

typedef struct SyncsubAppend
{
	text *stream_id; /* NULL for events without a stream */
	SyncsubBatch batch;
	int64 expected_version;

	/* Results. */
	int64 version;		  /* of the last event; the stream's if there is none */
	int64 position;		  /* of the last event; 0 if there is none */
	SyncsubInsert insert; /* if anything was stored: ended, but not closed */
} SyncsubAppend;

/*
 * Appends the batch and completes its events, which are then as stored.
 * Returns whether anything was stored; after a retry, the results are the
 * original's.  The caller has joined the writers.
 */
extern bool syncsub_append(SyncsubAppend *append);

#endif /* SYNCSUB_STORE_H */
