/*-------------------------------------------------------------------------
 *
 * idempotency.h
 *	  Keeping (source, id) unique, and telling a retry from a reuse.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_IDEMPOTENCY_H
#define SYNCSUB_STORE_IDEMPOTENCY_H

#include "event/event.h"
#include "store/table_insert.h"

typedef struct SyncsubIdCheck
{
	/* A transaction that has to end before the rest is known, if any. */
	TransactionId open_writer;

	/* Is the batch stored already?  If so, where does it end? */
	bool is_retry;
	int64 version;
	int64 position;
} SyncsubIdCheck;

/*
 * Looks up the ids that the caller gave.  Raises SY002 if any is in use, unless
 * the whole batch is a retry.
 */
extern SyncsubIdCheck syncsub_ids_check(const SyncsubBatch *batch);

/*
 * Replaces an event by the stored one with its id and, unless that is null, its
 * source.  Says whether there is one, and which transaction has yet to commit
 * it.
 */
extern bool syncsub_ids_fetch(SyncsubEvent *event, TransactionId *open_writer);

/*
 * Enters the ids of the inserted batch in the index.  This settles races with
 * writers of other streams, so it may wait for a transaction or raise SY002.
 */
extern void syncsub_ids_index(const SyncsubBatch *batch,
							  const SyncsubInsert *insert);

#endif /* SYNCSUB_STORE_IDEMPOTENCY_H */
