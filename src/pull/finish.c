/*-------------------------------------------------------------------------
 *
 * finish.c
 *	  Ending a lease: what consumers, operators and erasure do to one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pull/finish.h"
#include "pull/receipt.h"
#include "pull/view.h"
#include "utils/timestamp.h"

#include "replay/failure.h"
#include "replay/order.h"
#include "store/reader.h"
#include "store/replica.h"
#include "store/restore.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/checkpoint.h"
#include "subscription/holds.h"
#include "subscription/lifecycle.h"

typedef struct Answer
{
	const char *receipt;
	int64 position;
	SyncsubFailure *failure; /* NULL for an ack */
} Answer;

typedef struct Erasure
{
	const text *stream;
	ArrayType *positions;
	bool deleted;
} Erasure;

/*
 * A lease on the feed only has a range, so this repeats the choice of its
 * events, as far as a replacement or an erasure has left that possible.
 */
static bool
is_leased(SyncsubSubscription *subscription, const SyncsubLease *lease,
		  int64 position)
{
	SyncsubPartitions partitions;
	SyncsubBatch found;
	text *stream;

	if (position < lease->from || position >= lease->up_to)
		return position == lease->up_to;
	if (lease->stream)
		return syncsub_has_elements(
			PointerGetDatum(syncsub_lease_misses(lease, position, position)));
	found = syncsub_reader_fetch(&position, 1);
	if (found.count == 0)
		return lease->receipt < 0;
	if (!TransactionIdPrecedes(lease->changed_by, subscription->changed_by) &&
		lease->receipt > 0 &&
		!(syncsub_subscription_takes_type(subscription,
										  found.events->values[EVENT_TYPE]) &&
		  syncsub_would_receive(subscription, found.events, NULL)))
		return false;
	stream = syncsub_event_stream(found.events);
	syncsub_partitions_read(&partitions, subscription->number, 0);
	return syncsub_partition_of(stream, partitions.count) == lease->partition &&
		   !syncsub_misses_contain(subscription->number, position);
}

static void
finish_up_to(const SyncsubSubscription *subscription, SyncsubLease *lease,
			 int64 position)
{
	if (lease->stream == NULL)
		lease->checkpoint = Max(lease->checkpoint, position);
	else
		syncsub_holds_finish(
			subscription->number,
			syncsub_lease_misses(lease, lease->from, position));
	lease->from = position + 1;
}

static void
take_answer(void *arg)
{
	const Answer *answer = arg;
	SyncsubLease lease = syncsub_receipt_lock(answer->receipt);
	SyncsubSubscription *subscription = syncsub_cache_find(lease.subscription);
	int64 position = answer->position == SYNCSUB_ACK_ALL ? lease.up_to :
														   answer->position;

	if (subscription == NULL)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the subscription has just been cancelled"));
	if ((position != 0 || answer->failure) &&
		!is_leased(subscription, &lease, position))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"position %lld is not among the unfinished events of receipt \"%s\"",
				(long long) position, answer->receipt));

	/* A failed event is then a miss, so the checkpoint can pass it. */
	if (answer->failure && lease.receipt < 0)
		answer->failure->message = "an event of its batch was erased";
	if (answer->failure)
		(void) syncsub_failure_set_aside(subscription, answer->failure);
	if (position != 0)
		finish_up_to(subscription, &lease,
					 answer->failure && lease.stream ? position - 1 : position);
	if (lease.stream)
		syncsub_holds_wake(subscription, list_make1(lease.stream),
						   GetCurrentTimestamp());

	lease.is_taken = answer->failure == NULL && position < lease.up_to;
	if (lease.is_taken)
		syncsub_lease_renew(&lease);
	else
		syncsub_lease_save(&lease);
	if (position != 0)
		syncsub_view_note_progress(lease.subscription, lease.partition,
								   lease.checkpoint);
}

static void
answer(const char *function, Answer answer)
{
	syncsub_refuse_on_replica(function);
	syncsub_refuse_during_restore(function);
	syncsub_cache_with_pin(take_answer, &answer);
}

void
syncsub_pull_ack(const char *receipt, int64 up_to)
{
	answer("syncsub_ack()", (Answer){receipt, up_to});
}

void
syncsub_pull_nack(const char *receipt, int64 position, const char *error,
				  const int64 *retry_after)
{
	SyncsubFailure failure = {position,
							  ERRCODE_RAISE_EXCEPTION,
							  error ? error : "the consumer gave no reason",
							  NULL,
							  true,
							  retry_after};

	answer("syncsub_nack()", (Answer){receipt, position, &failure});
}

static void
check_order(void *number)
{
	SyncsubSubscription *subscription = syncsub_cache_find(*(int64 *) number);
	SyncsubPartitions seen;

	if (subscription == NULL)
		return;
	syncsub_partitions_read(
		&seen, subscription->number,
		syncsub_checkpoint_latest(subscription->number).position);
	for (int i = 0; i < seen.count; i++)
	{
		int64 leased = syncsub_lease_end(subscription->number, i);

		seen.checkpoints[i] = Max(seen.checkpoints[i], leased);
	}
	syncsub_check_order(subscription, &seen);
}

void
syncsub_pull_catch_up(const char *id, bool out_of_order)
{
	int64 number = syncsub_catalog_number(id);

	syncsub_refuse_on_replica("syncsub_catch_up()");
	syncsub_refuse_during_restore("syncsub_catch_up()");
	syncsub_partitions_lock(number);
	if (!out_of_order)
		syncsub_cache_with_pin(check_order, &number);
	syncsub_holds_release_all(number);
	(void) syncsub_lifecycle_switch(id, SYNCSUB_RUNNING);
}

static void
revoke_leases(void *arg)
{
	const Erasure *erasure = arg;
	const List *subscriptions = syncsub_cache()->all;
	ListCell *cell;

	foreach(cell, subscriptions)
	{
		const SyncsubSubscription *subscription = lfirst(cell);
		int64 number = subscription->number;
		SyncsubPartitions partitions;

		if (!subscription->pull)
			continue;

		/* The partitions may be replaced while we wait for the row. */
		do
		{
			syncsub_partitions_read(&partitions, number, 0);
			syncsub_lease_revoke(
				number, syncsub_partition_of(erasure->stream, partitions.count),
				erasure->stream, erasure->positions, erasure->deleted);
		} while (!syncsub_partitions_count_is(number, partitions.count));
	}
}

void
syncsub_pull_revoke(const text *stream, ArrayType *positions, bool deleted)
{
	syncsub_cache_with_pin(revoke_leases,
						   &(Erasure){stream, positions, deleted});
}
