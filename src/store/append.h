/*-------------------------------------------------------------------------
 *
 * append.h
 *	  Appending events.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_APPEND_H
#define SYNCSUB_STORE_APPEND_H

#include "store/dcb_lock.h"
#include "store/table_insert.h"
#include "pg/lock.h"
#include "store/stream.h"

#define SYNCSUB_ANY_VERSION (-1)

typedef struct SyncsubAppend
{
	text *stream_id; /* NULL for events without a stream */
	SyncsubBatch batch;
	int64 expected_version;
	const SyncsubQuery *fail_if_match; /* may be NULL */
	int64 after_position;

	/*
	 * Set if a decider has just made the events.  After a conflict or any wait
	 * they may be out of date, which is then reported instead of raised.
	 */
	SyncsubHandover *decision;
	const SyncsubStream *known_stream; /* locked by that, and looked at since */

	/* Results. */
	bool outdated;
	int64 version;		  /* of the last event; the stream's if there is none */
	int64 position;		  /* of the last event; 0 if there is none */
	SyncsubInsert insert; /* if anything was stored: ended, but not closed */

	/* Private: the short locks. */
	SyncsubStream stream; /* its id is NULL unless it is held */
	bool has_id_lock;
	uint64 id_key;
	SyncsubDcbLocks gates;
} SyncsubAppend;

/* Sets up an unconditional append; the other inputs may then be changed. */
extern void syncsub_append_init(SyncsubAppend *append, text *stream_id,
								SyncsubBatch batch);

/*
 * Takes the short locks and checks the conditions.  Returns false, without the
 * locks, if there is nothing to store; after a retry the results are then the
 * original's.  The caller has joined the writers.
 */
extern bool syncsub_append_begin(SyncsubAppend *append);

/* Gives up the locks, to wait for something and then begin again. */
extern void syncsub_append_unlock(SyncsubAppend *append);

/* Stores the batch and completes its events, which are then as stored. */
extern void syncsub_append_insert(SyncsubAppend *append);

#endif /* SYNCSUB_STORE_APPEND_H */
