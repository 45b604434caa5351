/*-------------------------------------------------------------------------
 *
 * writers_lock.c
 *	  The writers' lock.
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

#include "pg/extension.h"
#include "pg/role.h"
#include "pg/xact.h"
#include "store/writers_lock.h"

void
syncsub_writers_lock_shared(void)
{
	ResourceOwner owner = CurrentResourceOwner;

	/* A rollback to a savepoint does not give back positions, so stay. */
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
hold_writers_within(void *arg)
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
						 syncsub_extension()->rels[SYNCSUB_WRITERS]);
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
