/*-------------------------------------------------------------------------
 *
 * restore.c
 *	  Keeping handlers and readers of the feed off a database that is being
 *	  restored.
 *
 * A restore loads events, subscriptions, checkpoints and projections in any
 * order, each in a transaction of its own.  A handler that ran meanwhile would
 * miss its projection, and a reader could pass events that are still to come.
 * So a session that loads our tables holds a lock until it disconnects, which
 * all of pg_restore's sessions do only when the data is in.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pg/lock.h"
#include "pg/sleep.h"
#include "store/restore.h"

/*
 * A backend outlives its client by a moment, and the next client may be here by
 * then.
 */
#define DISCONNECT_MS 250

bool
syncsub_session_runs_dump(void)
{
	return !check_function_bodies;
}

static bool
is_ours(void)
{
	return syncsub_lock_is_ours(SYNCSUB_LOCK_RESTORE, 0, ShareLock);
}

void
syncsub_restore_begin(void)
{
	LOCKTAG tag = syncsub_lock_tag(SYNCSUB_LOCK_RESTORE, 0);

	if (!is_ours())
		(void) LockAcquire(&tag, ShareLock, true, false);
}

bool
syncsub_restore_is_running(void)
{
	return syncsub_lock_is_taken(SYNCSUB_LOCK_RESTORE, 0);
}

bool
syncsub_restore_blocks_us(void)
{
	LOCKTAG tag = syncsub_lock_tag(SYNCSUB_LOCK_RESTORE, 0);
	TimestampTz deadline;

	if (likely(!syncsub_restore_is_running()))
		return false;
	if (is_ours())
		(void) LockRelease(&tag, ShareLock, true);

	deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
										   DISCONNECT_MS);
	while (syncsub_restore_is_running())
	{
		if (!syncsub_sleep_before(deadline))
			return true;
	}
	return false;
}

void
syncsub_refuse_during_restore(const char *what)
{
	if (syncsub_restore_blocks_us())
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s is not possible while a restore is loading the database",
				   what),
			errhint(
				"Try again when the session that restores has disconnected."));
}
