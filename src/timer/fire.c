/*-------------------------------------------------------------------------
 *
 * fire.c
 *	  Finding the timers that are due, and firing them in a worker.
 *
 * Any timer that is due only names a stream.  Firing always starts with that
 * stream's first timer, and stops at one that is backing off, which keeps their
 * order.
 *
 * A batch passes over the streams that it cannot have at once.  So that a
 * stream which is never free gets its turn, one worker may wait for it, with no
 * lock on any timer.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/datum.h"
#include "pg/extension.h"
#include "pg/timeout.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "subscription/exclusive_lock.h"
#include "timer/fire.h"
#include "timer/schedule.h"

/* A batch holds its streams until it commits, so it ends after this long. */
#define BATCH_MS 10
#define MAX_PER_STREAM 64

typedef enum Outcome
{
	READY,
	NOT_DUE,
	BUSY
} Outcome;

/* Goes through the streams that have a timer due, each once. */
typedef struct DueStreams
{
	SyncsubScan scan;
	HTAB *seen;
	TimestampTz fire_at; /* of the timer that it has got to, or DT_NOEND */
} DueStreams;

/* Handlers thus never see a now() that is earlier than their timer. */
static bool
is_due(TimestampTz fire_at)
{
	return fire_at <= GetCurrentTransactionStartTimestamp();
}

static void
begin_streams(DueStreams *streams)
{
	syncsub_lock_relation(SYNCSUB_TIMERS, RowExclusiveLock);
	syncsub_timers_scan(&streams->scan);
	streams->seen = NULL;
}

/* Returns NULL at the end. */
static text *
next_stream(DueStreams *streams)
{
	while (syncsub_scan_next(&streams->scan, ForwardScanDirection))
	{
		text *stream = syncsub_timers_stream(&streams->scan);
		text **entry;
		bool found;

		streams->fire_at = syncsub_timers_fire_at(&streams->scan);
		if (!is_due(streams->fire_at))
			return NULL;
		if (streams->seen == NULL)
			streams->seen = syncsub_text_table("syncsub due streams",
											   sizeof(text *));
		entry = hash_search(streams->seen, &stream, HASH_ENTER, &found);
		if (!found)
			return *entry = DatumGetTextPCopy(PointerGetDatum(stream));
	}
	streams->fire_at = DT_NOEND;
	return NULL;
}

static bool
read_first(const text *stream, SyncsubTimer *timer)
{
	return syncsub_timers_first(stream, timer) && is_due(timer->fire_at);
}

/*
 * Keeps the lock only if the first timer is ready.  An open change of a later
 * one counts too, because the handlers may want to change that.
 */
static Outcome
lock_timers(const text *stream, SyncsubTimer *first)
{
	Outcome outcome = BUSY;

	if (!syncsub_timers_try_lock(stream))
		return BUSY;
	if (!syncsub_timers_are_busy(stream))
		outcome = read_first(stream, first) ? READY : NOT_DUE;
	if (outcome != READY)
		syncsub_timers_unlock(stream);
	return outcome;
}

SyncsubDueTimers
syncsub_timers_survey(void)
{
	SyncsubDueTimers due = {.busy_since = DT_NOEND};
	DueStreams streams;
	uint32 held = 0;
	text *id;

	begin_streams(&streams);
	while (!due.has_free && (id = next_stream(&streams)) != NULL)
	{
		SyncsubStream stream;
		SyncsubTimer timer;
		Outcome outcome = lock_timers(id, &timer);

		if (outcome == BUSY)
			due.busy_since = Min(due.busy_since, streams.fire_at);
		if (outcome != READY)
			continue;
		syncsub_timers_unlock(id);
		due.has_free = syncsub_stream_try_lock(&stream, id);
		if (due.has_free)
			syncsub_stream_unlock(&stream);
		else if (pg_prng_uint32(&pg_global_prng_state) % ++held == 0)
			due.held = id;
	}
	due.next_at = streams.fire_at;
	syncsub_scan_end(&streams.scan);
	return due;
}

/*
 * Triggers that fire in a write get its writer's rights, so this must not stay
 * the superuser.  The timers of a role that is gone still fire, as a built-in
 * one that can do next to nothing.
 */
static void
become(SyncsubFiring *firing, const char *name)
{
	Oid role = get_role_oid(name, true);

	if (!OidIsValid(role))
		role = ROLE_PG_STAT_SCAN_TABLES;
	SetSessionAuthorization(role, superuser_arg(role));
	firing->role = MemoryContextStrdup(TopTransactionContext, name);
	firing->writer = (SyncsubCommitter){
		role,
		MemoryContextStrdup(TopTransactionContext, namespace_search_path)};

	/* This keeps them from setting the session's user back. */
	syncsub_role_switch(&firing->saved, role, firing->writer.search_path);
}

static bool
has_room(const SyncsubFiring *firing)
{
	return firing->count == 0 ||
		   (firing->count < firing->limit &&
			!TimestampDifferenceExceeds(GetCurrentTransactionStartTimestamp(),
										GetCurrentTimestamp(), BATCH_MS));
}

static List *
exclusive_locks_needed(const SyncsubWrite *write)
{
	return syncsub_exclusive_locks_needed(syncsub_cache(),
										  &write->append.batch);
}

/*
 * Waits for the exclusive subscriptions of a stream's first timer, while we
 * have nothing that their writers want.
 */
static void
lock_exclusive_subscriptions(SyncsubFiring *firing, const text *stream)
{
	SyncsubTimer timer;
	SyncsubWrite write;

	if (!syncsub_cache()->has_exclusive || !read_first(stream, &timer))
		return;
	firing->culprit = timer.place;
	syncsub_timer_prepare_write(&timer, &write);
	syncsub_exclusive_lock_all(exclusive_locks_needed(&write));
	firing->culprit = 0;
}

/* Returns false if the timer has to be left to another batch. */
static bool
fire_timer(SyncsubFiring *firing, const SyncsubTimer *timer)
{
	SyncsubWrite write;

	if (firing->role && strcmp(firing->role, timer->role) != 0)
		return false;
	firing->culprit = timer->place;
	syncsub_timer_prepare_write(timer, &write);
	if (exclusive_locks_needed(&write) != NIL ||
		!syncsub_append_try_lock_stream(&write.append.locks, timer->stream))
		return false;
	if (!syncsub_timers_take(timer))
	{
		syncsub_append_unlock(&write.append.locks);
		return false;
	}
	if (firing->count++ == 0)
	{
		firing->first = timer->place;
		become(firing, timer->role);
	}
	syncsub_timeout_start();
	syncsub_write(&write);
	syncsub_timeout_stop();
	return true;
}

static void
fire_stream(SyncsubFiring *firing, const text *stream)
{
	SyncsubTimer timer;
	int fired = 0;

	if (lock_timers(stream, &timer) != READY)
		return;
	while (fire_timer(firing, &timer) && ++fired < MAX_PER_STREAM &&
		   has_room(firing) && read_first(stream, &timer))
		continue;
	firing->culprit = 0;
	if (fired == 0)
		syncsub_timers_unlock(stream);
}

static void
fire_held_stream(SyncsubFiring *firing)
{
	SyncsubStream stream;

	lock_exclusive_subscriptions(firing, firing->held);
	syncsub_stream_lock(&stream, firing->held);
	fire_stream(firing, firing->held);
	syncsub_stream_unlock(&stream);
}

static void
fire_free_streams(SyncsubFiring *firing)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub timer", ALLOCSET_DEFAULT_SIZES);
	DueStreams streams;
	text *stream;

	begin_streams(&streams);
	while (has_room(firing) && (stream = next_stream(&streams)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		if (firing->count == 0)
			lock_exclusive_subscriptions(firing, stream);
		fire_stream(firing, stream);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	syncsub_scan_end(&streams.scan);
	MemoryContextDelete(context);
}

void
syncsub_timers_fire(SyncsubFiring *firing)
{
	Assert(syncsub_cache_is_pinned());
	syncsub_writers_lock_shared();
	if (firing->held)
		fire_held_stream(firing);
	else
		fire_free_streams(firing);
	syncsub_role_restore(&firing->saved);

	/*
	 * What fails from here on, as a deferred constraint may, can be due to any.
	 */
	firing->culprit = firing->count == 1 ? firing->first : 0;
}
