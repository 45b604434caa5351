/*-------------------------------------------------------------------------
 *
 * unique.h
 *	  Keeping (source, id) unique.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_UNIQUE_H
#define SYNCSUB_UNIQUE_H

#include "event.h"
#include "insert.h"

/*
 * Looks up the ids that the caller gave, and raises SY002 if one is in use.
 * Returns a transaction that has to end before the answer is known, if any.
 */
extern TransactionId syncsub_ids_check(const SyncsubBatch *batch);

/*
 * Enters the ids of the inserted batch in the index.  This settles races with
 * writers of other streams, so it may wait for a transaction or raise SY002.
 */
extern void syncsub_ids_index(const SyncsubBatch *batch,
							  const SyncsubInsert *insert);

#endif /* SYNCSUB_UNIQUE_H */
