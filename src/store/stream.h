/*-------------------------------------------------------------------------
 *
 * stream.h
 *	  Locking a stream to append to it, and scanning one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_STREAM_H
#define SYNCSUB_STORE_STREAM_H

#include "utils/tuplestore.h"

#include "store/table_scan.h"

/* A stream whose short lock is held. */
typedef struct SyncsubStream
{
	text *id;
	int64 version;	/* the true one, whatever the snapshot */
	int64 position; /* of the last event, or 0 */
	bool is_ours;	/* has this transaction written that event? */
	uint64 key;
	bool rewritten; /* has that event been, since a fixed snapshot? */
} SyncsubStream;

/*
 * Waits until no other transaction is changing the stream's end, and returns
 * with the short lock.  Wait for no transaction before releasing it.
 */
extern void syncsub_stream_lock(SyncsubStream *stream, text *id);
extern void syncsub_stream_unlock(SyncsubStream *stream);
extern bool syncsub_stream_is_locked(const SyncsubStream *stream);

/* Takes the lock as above, but returns false instead of waiting. */
extern bool syncsub_stream_try_lock(SyncsubStream *stream, text *id);

/* Reads the end of a locked stream again, after our own changes. */
extern void syncsub_stream_refresh(SyncsubStream *stream);

/*
 * Under a fixed snapshot, raises 40001 if the stream has moved since, and sets
 * "rewritten".
 */
extern void syncsub_stream_check_snapshot(SyncsubStream *stream);

/* Begins a scan of the events above a version. */
extern void syncsub_stream_scan(SyncsubScan *scan, text *id,
								int64 after_version, LOCKMODE mode,
								Snapshot snapshot);

/* Returns the version as the snapshot sees it. */
extern int64 syncsub_stream_version_in(text *id, Snapshot snapshot);

/*
 * Adds the events above a version to a result, as the active snapshot sees
 * them.
 */
extern void syncsub_stream_read(text *id, int64 after_version, int64 max_count,
								Tuplestorestate *result);

/*
 * Streams are ordered by the bytes of their ids.  The second returns the next
 * one, or NULL.
 */
extern bool syncsub_stream_comes_after(const text *id, const text *other);
extern text *syncsub_stream_after(const text *id);

/* Begins a scan of the events that have no stream. */
extern void syncsub_stream_scan_none(SyncsubScan *scan);

#endif /* SYNCSUB_STORE_STREAM_H */
