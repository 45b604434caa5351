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
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/datum.h"
#include "pg/extension.h"
#include "pg/timeout.h"
#include "pg/xact.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "subscription/exclusive_lock.h"
#include "timer/fire.h"
#include "timer/schedule.h"

/* A batch holds its streams until it commits, so it ends after this long. */
#define BATCH_MS 10
#define MAX_PER_STREAM 64

/*
 * A timer that keeps others from committing for this long is fired again alone.
 */
#define SHARED_TIMEOUT_MS 100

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
	SyncsubTimerCursor cursor;
	bool found;

	syncsub_timers_open(&cursor, stream);
	found = syncsub_timers_next(&cursor, timer);
	syncsub_timers_close(&cursor);
	return found && is_due(timer->fire_at);
}

/*
 * An open change of a later timer counts too, because the handlers may want to
 * change that.
 */
static bool
try_lock_timers(const text *stream)
{
	if (!syncsub_timers_try_lock(stream))
		return false;
	if (!syncsub_timers_are_busy(stream))
		return true;
	syncsub_timers_unlock(stream);
	return false;
}

/* The exclusive subscriptions whose locks we lack for a timer. */
typedef struct Needs
{
	const SyncsubTimer *timer;
	List *subscriptions;
} Needs;

static void
find_needs(void *arg)
{
	Needs *needs = arg;
	SyncsubWrite write;

	syncsub_timer_prepare_write(needs->timer, &write);
	needs->subscriptions = syncsub_exclusive_locks_needed(syncsub_cache(),
														  &write.append.batch);
}

/* If its events cannot be read, the firing is to find that out. */
static bool
is_free(const SyncsubTimer *timer)
{
	Needs needs = {timer};
	SyncsubStream stream;

	if (!syncsub_stream_try_lock(&stream, timer->stream))
		return false;
	syncsub_stream_unlock(&stream);
	if (syncsub_cache()->has_exclusive)
		(void) syncsub_try(find_needs, &needs);
	return syncsub_exclusive_locks_are_free(needs.subscriptions);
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
		SyncsubTimer timer;

		if (!try_lock_timers(id))
		{
			due.busy_since = Min(due.busy_since, streams.fire_at);
			continue;
		}
		syncsub_timers_unlock(id);
		if (!read_first(id, &timer))
			continue;
		due.has_free = is_free(&timer);
		if (!due.has_free &&
			pg_prng_uint32(&pg_global_prng_state) % ++held == 0)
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

/* A temporary table is not to be left for the next timer. */
static bool
has_room(const SyncsubFiring *firing)
{
	return firing->count == 0 ||
		   (firing->count < firing->limit &&
			!(MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE) &&
			!TimestampDifferenceExceeds(GetCurrentTransactionStartTimestamp(),
										GetCurrentTimestamp(), BATCH_MS));
}

/*
 * Returns the exclusive subscriptions whose locks a stream's first timer needs.
 */
static List *
needed_for_first(SyncsubFiring *firing, const text *stream)
{
	SyncsubTimer timer;
	Needs needs = {&timer};

	if (!syncsub_cache()->has_exclusive || !read_first(stream, &timer))
		return NIL;
	firing->culprit = timer.place;
	find_needs(&needs);
	firing->culprit = 0;
	return needs.subscriptions;
}

/* Returns false if the timer has to be left to another batch. */
static bool
fire_timer(SyncsubFiring *firing, const SyncsubTimer *timer)
{
	SyncsubWrite write;
	int settings;

	if (firing->role && strcmp(firing->role, timer->role) != 0)
		return false;
	firing->culprit = timer->place;
	syncsub_timer_prepare_write(timer, &write);
	if (syncsub_exclusive_locks_needed(syncsub_cache(), &write.append.batch) !=
			NIL ||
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
	else if (syncsub_timeout_limit() == 0 ||
			 syncsub_timeout_limit() > SHARED_TIMEOUT_MS)
		syncsub_timeout_set(SHARED_TIMEOUT_MS);

	/* What its handlers set is undone, for the sake of the next timer's. */
	settings = NewGUCNestLevel();
	syncsub_timeout_start();
	syncsub_write(&write);
	syncsub_timeout_stop();
	AtEOXact_GUC(false, settings);
	CommandCounterIncrement();
	return true;
}

static void
fire_stream(SyncsubFiring *firing, const text *stream)
{
	SyncsubTimerCursor cursor;
	SyncsubTimer timer;
	int fired = 0;

	if (!try_lock_timers(stream))
		return;
	syncsub_timers_open(&cursor, stream);
	while (fired < MAX_PER_STREAM && has_room(firing) &&
		   syncsub_timers_next(&cursor, &timer) && is_due(timer.fire_at) &&
		   fire_timer(firing, &timer))
		fired++;
	syncsub_timers_close(&cursor);
	firing->culprit = 0;
	if (fired == 0)
		syncsub_timers_unlock(stream);
}

/*
 * As in any write, neither the stream nor an exclusive subscription is waited
 * for with the other.
 */
static void
fire_held_stream(SyncsubFiring *firing)
{
	SyncsubStream stream;
	List *exclusive;

	syncsub_stream_lock(&stream, firing->held);
	exclusive = needed_for_first(firing, firing->held);
	if (exclusive != NIL)
		syncsub_stream_unlock(&stream);
	syncsub_exclusive_lock_all(exclusive);
	fire_stream(firing, firing->held);
	if (exclusive == NIL)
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
		List *exclusive = firing->count == 0 ?
							  needed_for_first(firing, stream) :
							  NIL;

		if (syncsub_exclusive_locks_are_free(exclusive))
			syncsub_exclusive_lock_all(exclusive);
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
