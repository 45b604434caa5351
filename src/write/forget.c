/*-------------------------------------------------------------------------
 *
 * forget.c
 *	  Having projections forget what is erased, through their reset functions.
 *
 * Workers and rebuilds keep off during any erasure.  Writers of the stream must
 * keep off too if a synchronous subscription is reset.  The erasure therefore
 * holds the stream as an append does, by an uncommitted row at its end.  That
 * row also fails the writers whose snapshots still have the old projection.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"

#include "delivery/deliver.h"
#include "replay/streams.h"
#include "store/event_update.h"
#include "store/restore.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "subscription/exclusive_lock.h"
#include "subscription/misses.h"
#include "write/forget.h"

bool
syncsub_forget_prepare(void)
{
	bool has_sync = false;
	ListCell *cell;

	if (syncsub_cache()->with_reset == NIL)
		return false;
	syncsub_refuse_during_restore("erasure");
	if (syncsub_queue_is_active())
		syncsub_deliver_due();

	foreach(cell, syncsub_cache()->with_reset)
	{
		const SyncsubSubscription *subscription = lfirst(cell);

		if (syncsub_queue_is_calling(subscription->number))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"cannot erase while the handler of subscription \"%s\" is running",
					subscription->id),
				errdetail(
					"The erasure has to reset its projection, and to call it again."),
				errhint(
					"Erase in the handler of a subscription without the option \"reset\"."));
		has_sync |= !subscription->async;
	}
	return has_sync;
}

/*
 * Locks the stream and its misses, and waits for neither with the other's short
 * lock.
 */
static void
lock_stream(SyncsubForget *forget)
{
	List *streams = list_make1(forget->stream_id);
	ListCell *cell;

	syncsub_stream_lock(&forget->locked, forget->stream_id);
	foreach(cell, forget->subscriptions)
	{
		int64 number = ((const SyncsubSubscription *) lfirst(cell))->number;

		if (syncsub_misses_try_lock_streams(number, streams))
			continue;
		syncsub_stream_unlock(&forget->locked);
		(void) syncsub_misses_hold_streams(number, streams);
		syncsub_stream_lock(&forget->locked, forget->stream_id);
	}
	syncsub_stream_check_snapshot(&forget->locked);
	syncsub_forget_check_snapshot(&forget->locked);
}

SyncsubForget
syncsub_forget_begin(text *stream_id)
{
	SyncsubForget forget = {stream_id};
	bool has_sync = false;
	ListCell *cell;

	if (syncsub_cache()->with_reset == NIL)
		return forget;

	/* A rebuild that is about to begin waits for us, as for any writer. */
	syncsub_writers_lock_shared();
	foreach(cell, syncsub_cache()->with_reset)
	{
		int64 number = ((const SyncsubSubscription *) lfirst(cell))->number;
		SyncsubSubscription *subscription;
		SyncsubCheckpoint checkpoint;

		/* Its state may have changed while we waited. */
		(void) syncsub_checkpoint_lock(number, true, &checkpoint);
		subscription = syncsub_cache_find(number);
		if (subscription == NULL || subscription->options.reset == NULL)
			continue;
		if (subscription->exclusive && !subscription->async)
			syncsub_exclusive_lock(subscription);
		has_sync |= !subscription->async;
		forget.subscriptions = lappend(forget.subscriptions, subscription);
	}
	if (has_sync)
		lock_stream(&forget);
	return forget;
}

static void
hold_until_commit(SyncsubStream *stream)
{
	const bool no_column[EVENT_NCOLUMNS] = {0};
	SyncsubEvent nothing = {0};

	memset(nothing.nulls, true, sizeof(nothing.nulls));
	syncsub_stream_refresh(stream);
	if (stream->position != 0 && !stream->is_ours)
		(void) syncsub_events_update(stream->position, &nothing, no_column);
}

void
syncsub_forget_finish(SyncsubForget *forget, bool put_off)
{
	ListCell *cell;

	if (forget->locked.id)
		hold_until_commit(&forget->locked);
	foreach(cell, put_off ? NIL : forget->subscriptions)
	{
		SyncsubSubscription *subscription = lfirst(cell);
		SyncsubCheckpoint checkpoint = syncsub_checkpoint_latest(
			subscription->number);

		if (IsolationUsesXactSnapshot())
			syncsub_checkpoint_check_snapshot(subscription, forget->stream_id);
		syncsub_streams_repeat(subscription, &checkpoint, forget->stream_id);
	}
	if (forget->locked.id)
		syncsub_stream_unlock(&forget->locked);
}

void
syncsub_forget_warn(const SyncsubEvent *event)
{
	ListCell *cell;

	foreach(cell, syncsub_cache()->with_reset)
	{
		SyncsubSubscription *subscription = lfirst(cell);

		if (syncsub_subscription_takes_type(subscription,
											event->values[EVENT_TYPE]) &&
			syncsub_would_receive(subscription, event, NULL))
			ereport(
				WARNING,
				errmsg("subscription \"%s\" cannot be reset for %s",
					   subscription->id, syncsub_describe_event(event)),
				errdetail("The event has no stream."),
				errhint(
					"Rebuild all of the projection, or change its rows yourself."));
	}
}

void
syncsub_forget_check_snapshot(const SyncsubStream *stream)
{
	ListCell *cell;

	foreach(cell, stream->rewritten ? syncsub_cache()->with_reset : NIL)
	{
		if (!((const SyncsubSubscription *) lfirst(cell))->async)
			syncsub_refuse_snapshot(psprintf(
				"An erasure has reset stream \"%s\" since this transaction's snapshot.",
				text_to_cstring(stream->id)));
	}
}
