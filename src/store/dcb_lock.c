/*-------------------------------------------------------------------------
 *
 * dcb_lock.c
 *	  The short locks that order reads and writes of boundaries.
 *
 * Tags and types hash to a fixed set of gates, so the lock table needs the same
 * room however many tags there are.  A collision costs a short wait and never a
 * conflict.  Watchers share a gate and so do those who enter it, but the two
 * exclude each other.  Gates are taken in ascending order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "api/arguments.h"
#include "store/dcb_lock.h"
#include "pg/lock.h"

static uint64
gate_of(Datum name)
{
	return UINT64CONST(1) << (syncsub_lock_key(DatumGetTextPP(name)) % 64);
}

static uint64
gates_of(const Datum *names, int count)
{
	uint64 gates = 0;

	for (int i = 0; i < count; i++)
		gates |= gate_of(names[i]);
	return gates;
}

uint64
syncsub_dcb_locks_of_query(const SyncsubQuery *query)
{
	uint64 gates = 0;

	for (int i = 0; i < query->count; i++)
	{
		const SyncsubQueryItem *item = &query->items[i];

		if (item->tags.count > 0)
			gates |= gate_of(item->tags.names[0]);
		else
			gates |= item->types.count > 0 ?
						 gates_of(item->types.names, item->types.count) :
						 SYNCSUB_ALL_DCB_LOCKS;
	}
	return gates;
}

uint64
syncsub_dcb_locks_of_batch(const SyncsubBatch *batch)
{
	uint64 gates = 0;

	for (int i = 0; i < batch->count && gates != SYNCSUB_ALL_DCB_LOCKS; i++)
	{
		const SyncsubEvent *event = &batch->events[i];
		Datum *tags;
		int count;

		if (!syncsub_in_boundaries(event))
			continue;
		CHECK_FOR_INTERRUPTS();
		count = syncsub_unpack_texts(event->values[EVENT_TAGS], &tags);
		gates |= gate_of(event->values[EVENT_TYPE]) | gates_of(tags, count);
		pfree(tags);
	}
	return gates;
}

static void
for_each_gate(SyncsubDcbLocks gates,
			  void (*action)(SyncsubLockKind, uint64, LOCKMODE))
{
	for (uint64 left = gates.reading | gates.writing; left != 0;
		 left &= left - 1)
	{
		int gate = pg_rightmost_one_pos64(left);
		bool watched = gates.reading >> gate & 1;
		bool entered = gates.writing >> gate & 1;

		action(SYNCSUB_LOCK_DCB, gate,
			   watched && entered ? ShareRowExclusiveLock :
			   watched			  ? ShareLock :
									RowExclusiveLock);
	}
}

void
syncsub_dcb_lock(SyncsubDcbLocks gates)
{
	for_each_gate(gates, syncsub_lock);
}

void
syncsub_dcb_unlock(SyncsubDcbLocks gates)
{
	for_each_gate(gates, syncsub_unlock);
}
