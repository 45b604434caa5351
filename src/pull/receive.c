/*-------------------------------------------------------------------------
 *
 * receive.c
 *	  Giving events to a consumer.
 *
 * A call takes one partition, so that the others are left for other consumers:
 * one with a retry that is due, or else the one with the oldest event.  The
 * checkpoint moves only when events are acknowledged.
 *
 * When a lease has run out, its events are given out singly.  So the next time
 * that happens, the event at fault is known.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/pg_prng.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/contract.h"
#include "pg/memory.h"
#include "pg/sleep.h"
#include "pg/xact.h"
#include "pull/receipt.h"
#include "pull/receive.h"
#include "pull/view.h"
#include "replay/failure.h"
#include "replay/retry.h"
#include "store/replica.h"
#include "store/restore.h"
#include "store/upcast.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/checkpoint.h"
#include "subscription/holds.h"

typedef enum Outcome
{
	NOTHING,
	TIDIED, /* there was no event to give out, but something has changed */
	GIVEN
} Outcome;

typedef struct Receiver
{
	const SyncsubReceive *request;
	int64 number;
	SyncsubView view;

	/* While the partitions are being changed, events from here on wait. */
	int64 before;
	bool has_locked;
} Receiver;

static SyncsubCut
make_cut(const Receiver *receiver, bool singly)
{
	return (SyncsubCut){singly ? 1 :
								 (int) Min(receiver->request->max_count,
										   SYNCSUB_MAX_BATCH_SIZE),
						true, receiver->before};
}

static void
end_lease(SyncsubSubscription *subscription, SyncsubLease *lease)
{
	SyncsubFailure failure = {lease->up_to, ERRCODE_SYNCSUB_RECEIPT_SPENT,
							  "its lease ran out", NULL, true};

	lease->is_taken = false;
	if (lease->receipt < 0)
		return;
	if (lease->alone)
		(void) syncsub_failure_set_aside(subscription, &failure);
	else if (lease->stream)
		syncsub_holds_suspect(
			subscription->number,
			syncsub_lease_misses(lease, lease->from, lease->up_to));
	else
		lease->suspect_up_to = lease->up_to;
}

static void
upcast(void *event)
{
	(void) syncsub_upcast(event);
}

/*
 * Gives the events today's shape, and filters them.  Returns false if either
 * raises, which is recorded as a failure of that event.
 */
static bool
apply_filter(SyncsubSubscription *subscription, SyncsubBatch *batch)
{
	int kept = 0;

	for (int i = 0; i < batch->count; i++)
	{
		SyncsubEvent *event = &batch->events[i];
		SyncsubFailure failure = {syncsub_event_position(event),
								  ERRCODE_DATA_EXCEPTION, .is_attempt = true};
		const ErrorData *error = syncsub_needs_upcast(event) ?
									 syncsub_try(upcast, event) :
									 NULL;

		if (error)
		{
			failure.sqlstate = error->sqlerrcode;
			failure.message = error->message;
		}
		else if (syncsub_would_receive(subscription, event, &failure.message))
			batch->events[kept++] = *event;
		if (failure.message &&
			syncsub_failure_set_aside(subscription, &failure))
			return false;
	}
	batch->count = kept;
	return true;
}

static ArrayType *
list_positions(const SyncsubBatch *batch)
{
	SyncsubPositionList list = {0};

	for (int i = 0; i < batch->count; i++)
		syncsub_positions_add(&list, syncsub_event_position(&batch->events[i]));
	return syncsub_positions_array(&list);
}

static void
give_out(const Receiver *receiver, SyncsubLease *lease,
		 const SyncsubBatch *batch, text *stream)
{
	const SyncsubReceive *request = receiver->request;
	SyncsubScan misses;
	text *receipt;

	lease->is_taken = true;
	lease->receipt = (int64) pg_prng_uint64_range(&pg_global_prng_state, 1,
												  PG_INT64_MAX);
	lease->from = syncsub_event_position(batch->events);
	lease->up_to = syncsub_event_position(&batch->events[batch->count - 1]);
	lease->alone = batch->count == 1;
	lease->stream = stream;
	lease->misses = stream ? PointerGetDatum(list_positions(batch)) : (Datum) 0;
	lease->microseconds = request->lease_microseconds;
	syncsub_lease_renew(lease);

	receipt = syncsub_receipt_make(lease);
	if (stream)
		syncsub_misses_scan(&misses, lease->subscription, 0,
							SYNCSUB_TRANSACTION_SNAPSHOT);
	for (int i = 0; i < batch->count; i++)
	{
		int64 position = syncsub_event_position(&batch->events[i]);
		bool replaying = position <= receiver->view.seen_up_to;
		int64 attempts = 0;

		if (stream && syncsub_misses_find(&misses, lease->subscription,
										  position) != SYNCSUB_NOT_MISSED)
		{
			replaying |= DatumGetBool(
				syncsub_scan_value(&misses, MISS_REPEATED));
			attempts = slot_attisnull(misses.slot, MISS_ATTEMPTS + 1) ?
						   0 :
						   syncsub_scan_int(&misses, MISS_ATTEMPTS);
		}
		request->sink(receipt, (int) Min(attempts + 1, PG_INT32_MAX), replaying,
					  &batch->events[i], request->arg);
	}
	if (stream)
		syncsub_scan_end(&misses);
}

static bool
give_from_feed(const Receiver *receiver, SyncsubLease *lease)
{
	SyncsubSubscription *subscription = receiver->view.subscription;
	const SyncsubUpcoming *upcoming =
		&receiver->view.lookahead->partitions[lease->partition];
	SyncsubBacklog backlog = syncsub_backlog_from_upcoming(
		subscription, upcoming,
		make_cut(receiver,
				 upcoming->list.positions[0] <= lease->suspect_up_to));

	if (!apply_filter(subscription, &backlog.batch))
		return false;
	if (backlog.batch.count == 0)
	{
		lease->checkpoint = Max(lease->checkpoint, backlog.position);
		return false;
	}
	give_out(receiver, lease, &backlog.batch, NULL);
	return true;
}

/* The misses stay until they are acknowledged, and the first stays due. */
static bool
give_from_misses(const Receiver *receiver, SyncsubLease *lease)
{
	SyncsubSubscription *subscription = receiver->view.subscription;
	SyncsubDueStreams found;
	SyncsubBatch *batch = &found.collector.batch;
	SyncsubPositionList unwanted = {0};

	syncsub_collect_due_streams(&found, subscription,
								&receiver->view.partitions, lease->partition,
								make_cut(receiver, false));
	if (!apply_filter(subscription, batch))
		return false;
	for (int i = 0, next = 0; i < found.taken.count; i++)
	{
		if (next < batch->count &&
			found.taken.positions[i] ==
				syncsub_event_position(&batch->events[next]))
			next++;
		else
			syncsub_positions_add(&unwanted, found.taken.positions[i]);
	}
	if (unwanted.count > 0)
		(void) syncsub_misses_claim(subscription->number,
									syncsub_positions_array(&unwanted));
	syncsub_holds_settle(subscription, syncsub_positions_array(&found.due));
	syncsub_holds_wake(subscription, found.streams, GetCurrentTimestamp());
	if (batch->count > 0)
		give_out(receiver, lease, batch, llast(found.streams));
	return batch->count > 0;
}

static Outcome
try_partition(Receiver *receiver, int partition, bool from_misses)
{
	SyncsubView *view = &receiver->view;
	SyncsubLease lease;

	if (!syncsub_lease_lock_if_free(&lease, receiver->number, partition))
		return NOTHING;
	receiver->has_locked = true;

	/*
	 * Another consumer may have been here since we looked, or have changed the
	 * partitions.  A row that is older than our statement rules out the latter.
	 */
	if (lease.checkpoint > view->partitions.checkpoints[partition] ||
		(XidInMVCCSnapshot(lease.changed_by, GetActiveSnapshot()) &&
		 !syncsub_partitions_count_is(receiver->number,
									  view->partitions.count)))
		return TIDIED;
	if (lease.is_taken)
		end_lease(view->subscription, &lease);
	else if (from_misses ? give_from_misses(receiver, &lease) :
						   give_from_feed(receiver, &lease))
		return GIVEN;
	syncsub_lease_save(&lease);
	return TIDIED;
}

static Outcome
try_feed(Receiver *receiver)
{
	Outcome outcome = NOTHING;
	int64 position = 0;
	int partition;

	while (outcome == NOTHING &&
		   (partition = syncsub_lookahead_next_oldest(receiver->view.lookahead,
													  &position)) >= 0 &&
		   (receiver->before == 0 || position < receiver->before))
		outcome = try_partition(receiver, partition, false);
	return outcome;
}

static Outcome
try_retries(Receiver *receiver)
{
	int count = receiver->view.partitions.count;
	Outcome outcome = NOTHING;
	SyncsubRetries retries;

	syncsub_retries_find(&retries, receiver->number,
						 &receiver->view.partitions);
	for (int i = 0; i < count && outcome == NOTHING; i++)
	{
		if (retries.due[(retries.first + i) % count])
			outcome = try_partition(receiver, (retries.first + i) % count,
									true);
	}
	return outcome;
}

/*
 * Gives out what the old partitions lack of a common position, and then
 * replaces them.
 */
static Outcome
change_partitions(Receiver *receiver)
{
	const SyncsubView *view = &receiver->view;
	int64 common = syncsub_partitions_furthest(&view->partitions);
	SyncsubCheckpoint checkpoint;
	SyncsubLease lease;

	receiver->before = common + 1;
	if (syncsub_lookahead_done_up_to(view->lookahead) < common)
		return try_feed(receiver);
	for (int i = 0; i < view->partitions.count; i++)
	{
		if (!syncsub_lease_is_free(receiver->number, i))
			return NOTHING;
	}
	for (int i = 0; i < view->partitions.count; i++)
	{
		if (!syncsub_lease_lock_if_free(&lease, receiver->number, i))
			return NOTHING;
		receiver->has_locked = true;
		if (lease.checkpoint > common)
			return TIDIED;
	}
	receiver->has_locked = true;
	if (!syncsub_checkpoint_lock(receiver->number, false, &checkpoint))
		return NOTHING;
	if (syncsub_partitions_count_is(receiver->number, view->partitions.count))
	{
		syncsub_checkpoint_save(receiver->number,
								Max(checkpoint.position, common), NULL);
		syncsub_partitions_replace(receiver->number,
								   view->subscription->options.partitions);
	}
	return TIDIED;
}

static Outcome
look_for_events(Receiver *receiver)
{
	SyncsubView *view = &receiver->view;
	bool retries_first = pg_prng_bool(&pg_global_prng_state);
	Outcome outcome;

	if (!syncsub_view_take(view, receiver->number))
		syncsub_refuse_unknown_subscription(receiver->request->id);
	if (view->subscription->state != SYNCSUB_RUNNING)
		return NOTHING;
	receiver->before = 0;
	if (view->partitions.count != view->subscription->options.partitions)
		outcome = change_partitions(receiver);
	else
	{
		outcome = retries_first ? try_retries(receiver) : NOTHING;
		if (outcome == NOTHING)
			outcome = try_feed(receiver);
		if (outcome == NOTHING && !retries_first)
			outcome = try_retries(receiver);
	}
	return outcome == NOTHING && !view->reaches_head ? TIDIED : outcome;
}

static int64
find_subscription(const char *id)
{
	const SyncsubSubscription *subscription = syncsub_cache_find_id(id);

	if (subscription == NULL)
		syncsub_refuse_unknown_subscription(id);
	if (!subscription->pull)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" is not a pull subscription", id),
				errdetail("Its mode is \"%s\".",
						  syncsub_subscription_mode(subscription)));
	return subscription->number;
}

static void
receive(void *arg)
{
	Receiver *receiver = arg;
	MemoryContext context = syncsub_borrow_context();
	MemoryContext caller = MemoryContextSwitchTo(context);
	SyncsubLongPoll poll = {receiver->request->deadline};
	Outcome outcome;

	/*
	 * To wait with a partition locked would keep it from the other consumers.
	 */
	while ((outcome = look_for_events(receiver)) != GIVEN)
	{
		MemoryContextReset(context);
		if (outcome == NOTHING &&
			(receiver->has_locked || !syncsub_long_poll_sleep(&poll)))
		{
			syncsub_view_advance(&receiver->view);
			break;
		}
	}
	MemoryContextSwitchTo(caller);
	syncsub_return_context(context);
}

void
syncsub_pull_receive(const SyncsubReceive *request)
{
	Receiver receiver;

	syncsub_refuse_on_replica("syncsub_receive()");
	syncsub_refuse_during_restore("syncsub_receive()");
	receiver.request = request;
	receiver.number = find_subscription(request->id);
	receiver.has_locked = false;
	syncsub_cache_with_pin(receive, &receiver);
}
