/*-------------------------------------------------------------------------
 *
 * append.h
 *	  Appending events.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_APPEND_H
#define SYNCSUB_STORE_APPEND_H

#include "store/append_lock.h"
#include "store/table_insert.h"

#define SYNCSUB_ANY_VERSION (-1)

typedef struct SyncsubAppend
{
	text *stream_id; /* NULL for events without a stream */
	SyncsubBatch batch;
	int64 expected_version;
	const SyncsubQuery *fail_if_match; /* may be NULL */
	int64 after_position;

	/*
	 * This is set if a decider has just made the events.  After a conflict or
	 * any wait they may be out of date, which is then reported instead of
	 * raised.
	 */
	bool decided;

	SyncsubAppendLocks locks;
	List *late_matches; /* see syncsub_dcb_find_conflict() */

	/* Results. */
	bool outdated;
	int64 version;		  /* of the last event; the stream's if there is none */
	int64 position;		  /* of the last event; 0 if there is none */
	SyncsubInsert insert; /* if anything was stored: ended, but not closed */
} SyncsubAppend;

/* Sets up an unconditional append; the other inputs may then be changed. */
extern void syncsub_append_init(SyncsubAppend *append, text *stream_id);
extern void syncsub_append_set_events(SyncsubAppend *append,
									  SyncsubBatch batch);

/*
 * Takes the short locks and checks the conditions.  Returns false, without the
 * locks, if there is nothing to store; after a retry the results are then the
 * original's.  The caller shares the writers' lock.
 */
extern bool syncsub_append_begin(SyncsubAppend *append);

/* Gives up the locks, so that the caller can wait and then begin again. */
extern void syncsub_append_suspend(SyncsubAppend *append);

/* Stores the batch, releases the locks, and fills in the events' columns. */
extern void syncsub_append_insert(SyncsubAppend *append);

#endif /* SYNCSUB_STORE_APPEND_H */
