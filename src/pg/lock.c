/*-------------------------------------------------------------------------
 *
 * lock.c
 *	  The heavyweight locks that syncsub takes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/resowner.h"

#include "pg/compat.h"
#include "pg/lock.h"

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

	Assert(LockHeldByMe(&tag, mode, false));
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

bool
syncsub_lock_is_ours(SyncsubLockKind kind, uint64 key, LOCKMODE mode)
{
	LOCKTAG tag = syncsub_lock_tag(kind, key);

	return LockHeldByMe(&tag, mode, false);
}

/* LockWaiterCount() counts holders too, even between their transactions. */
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
syncsub_wait_for_transaction(TransactionId xid)
{
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
}

bool
syncsub_try_lock(SyncsubLockKind kind, uint64 key, LOCKMODE mode)
{
	LOCKTAG tag = syncsub_lock_tag(kind, key);

	return LockAcquire(&tag, mode, false, true) != LOCKACQUIRE_NOT_AVAIL;
}
