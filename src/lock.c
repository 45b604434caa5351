/*-------------------------------------------------------------------------
 *
 * lock.c
 *	  The heavyweight locks that syncsub takes.
 *
 * The writers' lock is on an empty table of its own.  That gives writers the
 * lock manager's fast path, and unlike a lock on the events table it never
 * queues behind VACUUM.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/resowner.h"

#include "compat.h"
#include "catalog.h"
#include "identity.h"
#include "lock.h"
#include "transaction.h"

LOCKTAG
syncsub_lock_tag(SyncsubLockKind kind, uint64 key)
{
	return (LOCKTAG){.locktag_field1 = MyDatabaseId,
					 .locktag_field2 = (uint32) (key >> 32),
					 .locktag_field3 = (uint32) key,
					 .locktag_field4 = kind,
					 .locktag_type = LOCKTAG_USERLOCK,
					 .locktag_lockmethodid = USER_LOCKMETHOD};
}

uint64
syncsub_lock_key(const text *name)
{
	return hash_bytes_extended((const unsigned char *) VARDATA_ANY(name),
							   (int) VARSIZE_ANY_EXHDR(name), 0);
}

void
syncsub_lock(SyncsubLockKind kind, uint64 key, LOCKMODE mode)
{
	LOCKTAG tag = syncsub_lock_tag(kind, key);

	(void) LockAcquire(&tag, mode, false, false);
}

void
syncsub_unlock(SyncsubLockKind kind, uint64 key, LOCKMODE mode)
{
	LOCKTAG tag = syncsub_lock_tag(kind, key);

	(void) LockRelease(&tag, mode, false);
}

void
syncsub_lock_until_end(SyncsubLockKind kind, uint64 key)
{
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = TopTransactionResourceOwner;
	syncsub_lock(kind, key, ShareLock);
	CurrentResourceOwner = owner;
}

/* Despite its name, this counts holders too, even between their transactions. */
bool
syncsub_lock_is_taken(SyncsubLockKind kind, uint64 key)
{
	LOCKTAG tag = syncsub_lock_tag(kind, key);

	return LockWaiterCount(&tag) > 0;
}

uint64
syncsub_lowest_lock_key(SyncsubLockKind kind, uint64 limit)
{
	LockData *data = GetLockStatusData();

	for (int i = 0; i < data->nelements; i++)
	{
		const LOCKTAG *tag = &data->locks[i].locktag;

		if (tag->locktag_type == LOCKTAG_USERLOCK &&
			tag->locktag_field1 == MyDatabaseId && tag->locktag_field4 == kind)
			limit = Min(limit, (uint64) tag->locktag_field2 << 32 |
								   tag->locktag_field3);
	}
	pfree(data->locks);
	pfree(data);
	return limit;
}

void
syncsub_await(TransactionId xid)
{
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
}

void
syncsub_join_writers(void)
{
	ResourceOwner owner = CurrentResourceOwner;

	/* A rollback to a savepoint does not give back positions, so stay. */
	CurrentResourceOwner = TopTransactionResourceOwner;
	syncsub_lock_relation(SYNCSUB_WRITERS, RowExclusiveLock);
	CurrentResourceOwner = owner;
}

void
syncsub_hold_writers(void)
{
	syncsub_lock_relation(SYNCSUB_WRITERS, ShareRowExclusiveLock);
}

void
syncsub_release_writers(void)
{
	UnlockRelationOid(syncsub_catalog()->rels[SYNCSUB_WRITERS],
					  ShareRowExclusiveLock);
}

static void
hold_writers_within(void *arg)
{
	SyncsubIdentity session = {0};

	syncsub_become(&session, GetUserId(), SYNCSUB_SYSTEM_PATH);
	syncsub_pin_setting("lock_timeout", arg);
	syncsub_hold_writers();
	syncsub_revert(&session);
}

bool
syncsub_try_hold_writers(int milliseconds)
{
	ErrorData *error = syncsub_try(hold_writers_within,
								   psprintf("%d", milliseconds));

	if (error && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return error == NULL;
}

List *
syncsub_open_writers(void)
{
	List *writers = NIL;
	VirtualTransactionId *ids;
	LOCKTAG tag;
	int count;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId,
						 syncsub_catalog()->rels[SYNCSUB_WRITERS]);
	ids = GetLockConflicts(&tag, ShareLock, &count);
	for (int i = 0; i < count; i++)
		writers = lappend(
			writers, memcpy(palloc(sizeof(ids[i])), &ids[i], sizeof(ids[i])));
	pfree(ids);
	return writers;
}

bool
syncsub_writers_have_ended(List *writers, bool wait)
{
	ListCell *cell;

	foreach(cell, writers)
	{
		if (!VirtualXactLock(*(VirtualTransactionId *) lfirst(cell), wait))
			return false;
	}
	return true;
}
