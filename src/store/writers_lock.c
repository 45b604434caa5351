/*-------------------------------------------------------------------------
 *
 * writers_lock.c
 *	  The lock that tells who is writing, and that can keep writers out.
 *
 * The writers' lock is on an empty table of its own.  That gives writers the
 * lock manager's fast path, and unlike a lock on the events table it never
 * queues behind VACUUM.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/resowner.h"

#include "pg/compat.h"
#include "pg/extension.h"
#include "pg/role.h"
#include "pg/xact.h"
#include "store/writers_lock.h"

void
syncsub_writers_lock_shared(void)
{
	ResourceOwner owner = CurrentResourceOwner;

	/*
	 * A rollback to a savepoint gives no position back, so it must keep the
	 * lock.
	 */
	CurrentResourceOwner = TopTransactionResourceOwner;
	syncsub_lock_relation(SYNCSUB_WRITERS, RowExclusiveLock);
	CurrentResourceOwner = owner;
}

void
syncsub_writers_lock_exclusive(void)
{
	syncsub_lock_relation(SYNCSUB_WRITERS, ShareRowExclusiveLock);
}

void
syncsub_writers_unlock_exclusive(void)
{
	UnlockRelationOid(syncsub_extension()->rels[SYNCSUB_WRITERS],
					  ShareRowExclusiveLock);
}

static void
lock_with_timeout(void *arg)
{
	SyncsubSavedRole session = {0};

	syncsub_role_switch(&session, GetUserId(), SYNCSUB_SYSTEM_PATH);
	syncsub_pin_setting("lock_timeout", arg);
	syncsub_writers_lock_exclusive();
	syncsub_role_restore(&session);
}

bool
syncsub_writers_try_lock_exclusive(int milliseconds)
{
	ErrorData *error = syncsub_try(lock_with_timeout,
								   psprintf("%d", milliseconds));

	if (error && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return error == NULL;
}

static LOCKTAG
writers_tag(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId,
						 syncsub_extension()->rels[SYNCSUB_WRITERS]);
	return tag;
}

bool
syncsub_writers_lock_is_ours(void)
{
	LOCKTAG tag = writers_tag();

	return LockHeldByMe(&tag, RowExclusiveLock, false);
}

bool
syncsub_writers_are_locked_out(void)
{
	LOCKTAG tag = writers_tag();

	return LockHeldByMe(&tag, ShareRowExclusiveLock, false);
}

List *
syncsub_open_writers(void)
{
	List *writers = NIL;
	VirtualTransactionId *ids;
	LOCKTAG tag = writers_tag();
	int count;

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
