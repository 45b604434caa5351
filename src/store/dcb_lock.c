/*-------------------------------------------------------------------------
 *
 * dcb_lock.c
 *	  The short locks that order the reads and writes of consistency boundaries.
 *
 * Tags and types hash to a fixed set of locks, so the lock table needs the same
 * room however many tags there are.  A collision costs a short wait and never a
 * conflict.  Readers share a lock and so do writers, but the two exclude each
 * other.  The locks are taken in ascending order.  dcb.c explains what they are
 * for.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "pg/lock.h"
#include "store/dcb_lock.h"

static uint64
lock_of(Datum name)
{
	return UINT64CONST(1) << (syncsub_lock_key(DatumGetTextPP(name)) % 64);
}

static uint64
locks_of(const Datum *names, int count)
{
	uint64 locks = 0;

	for (int i = 0; i < count; i++)
		locks |= lock_of(names[i]);
	return locks;
}

uint64
syncsub_dcb_locks_of_query(const SyncsubQuery *query)
{
	uint64 locks = 0;

	for (int i = 0; i < query->count; i++)
	{
		const SyncsubQueryItem *item = &query->items[i];

		if (item->tags.count > 0)
			locks |= lock_of(item->tags.names[0]);
		else
			locks |= item->types.count > 0 ?
						 locks_of(item->types.names, item->types.count) :
						 SYNCSUB_ALL_DCB_LOCKS;
	}
	return locks;
}

uint64
syncsub_dcb_locks_of_batch(const SyncsubBatch *batch)
{
	uint64 locks = 0;

	for (int i = 0; i < batch->count && locks != SYNCSUB_ALL_DCB_LOCKS; i++)
	{
		const SyncsubEvent *event = &batch->events[i];
		Datum *tags;
		int count;

		if (!syncsub_in_boundaries(event))
			continue;
		CHECK_FOR_INTERRUPTS();
		count = syncsub_unpack_texts(event->values[EVENT_TAGS], &tags);
		locks |= lock_of(event->values[EVENT_TYPE]) | locks_of(tags, count);
		pfree(tags);
	}
	return locks;
}

static void
for_each_lock(SyncsubDcbLocks locks,
			  void (*action)(SyncsubLockKind, uint64, LOCKMODE))
{
	for (uint64 left = locks.reading | locks.writing; left != 0;
		 left &= left - 1)
	{
		int n = pg_rightmost_one_pos64(left);
		bool reading = locks.reading >> n & 1;
		bool writing = locks.writing >> n & 1;

		action(SYNCSUB_LOCK_DCB, n,
			   reading && writing ? ShareRowExclusiveLock :
			   reading			  ? ShareLock :
									RowExclusiveLock);
	}
}

void
syncsub_dcb_lock(SyncsubDcbLocks locks)
{
	Assert(!syncsub_dcb_holds_any_lock());
	for_each_lock(locks, syncsub_lock);
}

void
syncsub_dcb_unlock(SyncsubDcbLocks locks)
{
	for_each_lock(locks, syncsub_unlock);
}

/* Returns the locks that this backend holds in one mode. */
static uint64
held_in_mode(LOCKMODE mode)
{
	uint64 locks = 0;

	for (int n = 0; n < 64; n++)
		locks |= (uint64) syncsub_lock_is_ours(SYNCSUB_LOCK_DCB, n, mode) << n;
	return locks;
}

static uint64
held_for_reading(void)
{
	return held_in_mode(ShareLock) | held_in_mode(ShareRowExclusiveLock);
}

bool
syncsub_dcb_holds_any_lock(void)
{
	return (held_for_reading() | held_in_mode(RowExclusiveLock)) != 0;
}

bool
syncsub_dcb_holds_read_locks(const SyncsubQuery *query)
{
	return (syncsub_dcb_locks_of_query(query) & ~held_for_reading()) == 0;
}
