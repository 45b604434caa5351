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
#include "lock.h"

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
