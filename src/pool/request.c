/*-------------------------------------------------------------------------
 *
 * request.c
 *	  Calling for a worker.
 *
 * A transaction calls only after it has released its locks, when the worker can
 * see its events and the head has moved.  COMMIT PREPARED calls nobody, so a
 * worker keeps polling while it sees an unfinished write or request.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "pg/lock.h"
#include "pg/xact.h"
#include "pool/request.h"
#include "pool/shared.h"

/*
 * After a write that no subscription takes, the checkpoints are moved on this
 * much later.
 */
#define LAZY_MS 250

/*
 * A worker that is busy gets this long to come back, before another is called.
 */
#define PATIENCE_MS 2

#define OVERDUE_MS 2000

/* What to do at the end of the transaction. */
static struct
{
	bool call;
	bool urgent;
	int64 wanted_up_to;
	List *interrupted;
	bool has_timer;
	TimestampTz timer_at;
} pending;

static void
attach(void *arg)
{
	syncsub_pool_attach();
}

/* Returns the database's entry, or NULL. The caller has the lock. */
static SyncsubDatabase *
our_database(void)
{
	SyncsubDatabase *database = syncsub_pool_database(MyDatabaseId);

	if (database == NULL)
	{
		syncsub_pool->all_visited = false;
		syncsub_pool_wake_launcher();
	}
	return database;
}

static void
call_soon(SyncsubDatabase *database, TimestampTz now)
{
	TimestampTz time = now;

	foreach_seat(seat)
	{
		if (seat->database == database)
			time = Max(time, TimestampTzPlusMilliseconds(seat->busy_since,
														 PATIENCE_MS));
	}
	syncsub_pool_set_due(database, time);
}

static void
expect_timer(SyncsubDatabase *database, TimestampTz time, TimestampTz now)
{
	time = TimestampTzPlusMilliseconds(time, -SYNCSUB_TIMER_LEAD_MS);
	if (time > now)
		syncsub_pool_set_due(database, time);
	else
		call_soon(database, now);
}

static void
interrupt_batches(const SyncsubDatabase *database)
{
	ListCell *cell;

	foreach(cell, pending.interrupted)
	{
		foreach_seat(seat)
		{
			if (seat->database == database && seat->latch != MyLatch &&
				seat->subscription == *(int64 *) lfirst(cell))
				seat->give_way = true;
		}
	}
}

static void
at_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level,
		   void *arg)
{
	SyncsubDatabase *database;
	TimestampTz now;

	if (!(pending.call || pending.has_timer) ||
		phase != RESOURCE_RELEASE_AFTER_LOCKS || !is_top_level)
		return;
	now = GetCurrentTimestamp();
	syncsub_pool_lock();
	database = our_database();
	if (database && is_commit && pending.has_timer)
		expect_timer(database, pending.timer_at, now);
	if (database && pending.call)
	{
		if (is_commit)
		{
			database->wanted_up_to = Max(database->wanted_up_to,
										 pending.wanted_up_to);
			interrupt_batches(database);
		}

		/* Our write may have held the head back from another's events. */
		if (pending.urgent || (is_commit && pending.wanted_up_to > 0) ||
			database->wanted_up_to > database->head)
			call_soon(database, now);
		else
			syncsub_pool_set_due(database,
								 TimestampTzPlusMilliseconds(now, LAZY_MS));
	}
	syncsub_pool_unlock();
	memset(&pending, 0, sizeof(pending));
}

/* Returns false where there can be no workers. */
static bool
has_pool(void)
{
	static bool tried = false;

	if (likely(tried))
		return syncsub_pool != NULL;
	if (!IsUnderPostmaster || IsBinaryUpgrade || RecoveryInProgress())
		return false;

	/* A lock table that overflowed may have used up the spare memory. */
	if (syncsub_pool == NULL && syncsub_try(attach, NULL) != NULL)
		ereport(
			LOG,
			errmsg(
				"could not start syncsub workers, for lack of shared memory"),
			errhint("Restart the server."));
	tried = true;
	if (syncsub_pool == NULL)
		return false;
	RegisterResourceReleaseCallback(at_release, NULL);
	syncsub_pool_lock();
	if (!syncsub_pool->all_visited)
		syncsub_pool_wake_launcher();
	syncsub_pool_unlock();
	return true;
}

void
syncsub_pool_start(void)
{
	(void) has_pool();
}

void
syncsub_worker_request(void)
{
	if (!has_pool())
		return;
	syncsub_lock_until_end(SYNCSUB_LOCK_WORKER_REQUEST, 0);
	pending.call = pending.urgent = true;
}

bool
syncsub_worker_is_requested(void)
{
	return syncsub_lock_is_taken(SYNCSUB_LOCK_WORKER_REQUEST, 0);
}

void
syncsub_worker_request_for_write(int64 wanted)
{
	if (!has_pool())
		return;
	pending.call = true;
	pending.wanted_up_to = Max(pending.wanted_up_to, wanted);
}

void
syncsub_worker_request_for_timer(TimestampTz time)
{
	if (!has_pool())
		return;
	if (!pending.has_timer)
		syncsub_lock_until_end(SYNCSUB_LOCK_WORKER_REQUEST, 0);
	pending.timer_at = pending.has_timer ? Min(pending.timer_at, time) : time;
	pending.has_timer = true;
}

void
syncsub_worker_expect_timer(TimestampTz time)
{
	TimestampTz now = GetCurrentTimestamp();
	SyncsubDatabase *database;

	if (!has_pool())
		return;
	syncsub_pool_lock();
	database = our_database();
	if (database)
		expect_timer(database, time, now);
	syncsub_pool_unlock();
}

void
syncsub_worker_interrupt_at_commit(int64 subscription)
{
	MemoryContext caller;
	int64 *copy;

	if (!has_pool())
		return;
	syncsub_worker_request();
	caller = MemoryContextSwitchTo(TopTransactionContext);
	copy = palloc(sizeof(int64));
	*copy = subscription;
	pending.interrupted = lappend(pending.interrupted, copy);
	MemoryContextSwitchTo(caller);
}

bool
syncsub_worker_ask(void)
{
	TimestampTz now = GetCurrentTimestamp();
	SyncsubDatabase *database;
	bool served = false;

	if (!has_pool())
		return false;

	/* An update of the extension asks before its work can be seen. */
	pending.call = true;
	syncsub_pool_lock();
	database = our_database();
	if (database)
	{
		database->asked_at = now;
		call_soon(database, now);
		served =
			!TimestampDifferenceExceeds(database->due_at, now, OVERDUE_MS) &&
			!(syncsub_pool->out_of_slots && syncsub_pool->launcher == NULL);
	}
	syncsub_pool_unlock();
	return served;
}
