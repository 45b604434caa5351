/*-------------------------------------------------------------------------
 *
 * append_lock.c
 *	  The short locks that an append holds from its checks until its rows are
 *	  in.
 *
 * A retry must not look for its original while that is half inserted.  The
 * stream's lock prevents that, and for events without a stream a lock on the
 * first event's id does.
 *
 * Deciders on a boundary cannot lock it, and decide again after a conflict.  So
 * that each gets through in the end, one that has met a conflict queues on the
 * names in its query, and deciders with any of those names then queue behind
 * it.
 *
 * No transaction is waited for with any of these locks, because that
 * transaction may need the same lock before it can end.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"

#include "pg/lock.h"
#include "store/append_lock.h"

void
syncsub_append_locks_init(SyncsubAppendLocks *locks)
{
	locks->nqueues = 0;
	locks->stream = (SyncsubStream){0};
	locks->has_first_id = false;
	locks->dcb = (SyncsubDcbLocks){0};
}

/*
 * The tables are locked for writing before any short lock and before any read.
 * Otherwise a waiting VACUUM FULL or REINDEX could get between the two, and
 * deadlock with us.
 */
static void
lock_tables(void)
{
	syncsub_lock_relation(SYNCSUB_EVENTS, RowExclusiveLock);
	syncsub_lock_relation(SYNCSUB_KEYS, RowExclusiveLock);
}

static int
compare_keys(const void *a, const void *b)
{
	return (*(const uint64 *) a > *(const uint64 *) b) -
		   (*(const uint64 *) a < *(const uint64 *) b);
}

/* The queues are only for fairness, so the first few names are enough. */
static int
find_queues(const SyncsubQuery *query, uint64 *keys, int limit)
{
	int count = 0;

	for (int i = 0; i < query->count && count < limit; i++)
	{
		const SyncsubQueryItem *item = &query->items[i];
		const SyncsubNames *names = item->tags.count > 0 ? &item->tags :
														   &item->types;

		if (names->count == 0)
			keys[count++] = 0;
		for (int n = 0; n < names->count && count < limit; n++)
			keys[count++] = syncsub_lock_key(DatumGetTextPP(names->names[n]));
	}
	qsort(keys, count, sizeof(uint64), compare_keys);
	return count;
}

void
syncsub_append_lock_queues(SyncsubAppendLocks *locks, const SyncsubQuery *query,
						   bool met_conflict)
{
	int count = find_queues(query, locks->queues, lengthof(locks->queues));
	bool contended = met_conflict;

	Assert(locks->nqueues == 0 && !locks->has_first_id);
	lock_tables();

	/* If we have written, the first in the queue could be waiting for us. */
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	for (int i = 0; i < count && !contended; i++)
		contended = syncsub_lock_is_taken(SYNCSUB_LOCK_DECIDER_QUEUE,
										  locks->queues[i]);
	while (contended && locks->nqueues < count)
		syncsub_lock(SYNCSUB_LOCK_DECIDER_QUEUE,
					 locks->queues[locks->nqueues++], ExclusiveLock);
}

void
syncsub_append_lock_stream(SyncsubAppendLocks *locks, text *stream_id)
{
	Assert(locks->stream.id == NULL || locks->stream.id == stream_id);

	/*
	 * While we have the lock, only our own commands can move the stream's end.
	 */
	if (locks->stream.id == NULL)
		syncsub_stream_lock(&locks->stream, stream_id);
	else if (locks->stream_read_at != GetCurrentCommandId(false))
		syncsub_stream_refresh(&locks->stream);
	locks->stream_read_at = GetCurrentCommandId(false);
}

bool
syncsub_append_try_lock_stream(SyncsubAppendLocks *locks, text *stream_id)
{
	Assert(locks->stream.id == NULL);
	if (!syncsub_stream_try_lock(&locks->stream, stream_id))
		locks->stream.id = NULL;
	locks->stream_read_at = GetCurrentCommandId(false);
	return locks->stream.id != NULL;
}

void
syncsub_append_lock_first_id(SyncsubAppendLocks *locks, const text *id)
{
	Assert(!locks->has_first_id || locks->first_id == syncsub_lock_key(id));
	if (locks->has_first_id)
		return;
	lock_tables();
	locks->first_id = syncsub_lock_key(id);
	syncsub_lock(SYNCSUB_LOCK_FIRST_ID, locks->first_id, ExclusiveLock);
	locks->has_first_id = true;
}

void
syncsub_append_lock_dcb(SyncsubAppendLocks *locks, const SyncsubBatch *batch,
						const SyncsubQuery *condition)
{
	locks->dcb.writing = syncsub_dcb_locks_of_batch(batch);
	locks->dcb.reading = condition ? syncsub_dcb_locks_of_query(condition) : 0;
	if (locks->dcb.writing != 0)
		lock_tables();
	syncsub_dcb_lock(locks->dcb);
}

void
syncsub_append_unlock_for_ids(SyncsubAppendLocks *locks)
{
	syncsub_dcb_unlock(locks->dcb);
	locks->dcb = (SyncsubDcbLocks){0};
	if (locks->stream.id)
		syncsub_stream_unlock(&locks->stream);
	locks->stream.id = NULL;
	while (locks->nqueues > 0)
		syncsub_unlock(SYNCSUB_LOCK_DECIDER_QUEUE,
					   locks->queues[--locks->nqueues], ExclusiveLock);
}

void
syncsub_append_unlock(SyncsubAppendLocks *locks)
{
	syncsub_append_unlock_for_ids(locks);
	if (locks->has_first_id)
		syncsub_unlock(SYNCSUB_LOCK_FIRST_ID, locks->first_id, ExclusiveLock);
	locks->has_first_id = false;
}

void
syncsub_append_unlock_and_wait(SyncsubAppendLocks *locks, TransactionId xid)
{
	syncsub_append_unlock(locks);
	Assert(!syncsub_dcb_holds_any_lock());
	syncsub_wait_for_transaction(xid);
}
