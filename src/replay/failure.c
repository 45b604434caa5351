/*-------------------------------------------------------------------------
 *
 * failure.c
 *	  Recording a failed delivery: as a miss, or as a problem of the whole
 *	  subscription.
 *
 * Attempts and the time of the next one are in the tables, so the back-off
 * survives changes of other subscriptions, and the worker itself.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "delivery/deliver.h"
#include "pg/datum.h"
#include "replay/collector.h"
#include "replay/failure.h"
#include "store/feed.h"
#include "subscription/holds.h"

SyncsubFailure
syncsub_failure_from_error(const ErrorData *error, int64 position)
{
	return (SyncsubFailure){position, error->sqlerrcode, error->message,
							error->context,
							position > 0 && !syncsub_asks_for_retry(error)};
}

/*
 * Returns the event at a position, if there is one, and if asked to the rest of
 * its write.
 */
static SyncsubBatch
fetch_culprits(const SyncsubSubscription *subscription, int64 position,
			   bool whole_write)
{
	SyncsubCollector collector = syncsub_collector_start(
		subscription, (SyncsubCut){.size = 1});
	SyncsubFeed feed;

	syncsub_feed_begin(&feed, position - 1,
					   whole_write ? PG_INT64_MAX : position);
	while (syncsub_feed_next(&feed) &&
		   !syncsub_collector_ends_before(&collector, &feed.scan))
	{
		if (collector.batch.count == 0 ?
				feed.position == position :
				syncsub_collector_wants_type(&collector, &feed.scan))
			syncsub_collector_add(&collector, &feed.scan, false);
		else if (collector.batch.count == 0)
			break;
	}
	syncsub_feed_end(&feed);
	return collector.batch;
}

/*
 * An array handler's message may quote any event of the write.  So each gets it,
 * and erasing any clears it from all.
 */
static void
store(SyncsubSubscription *subscription, const SyncsubBatch *culprits,
	  SyncsubHold hold)
{
	SyncsubPositionList first = {0};
	SyncsubPositionList rest = {0};

	syncsub_positions_add(&first, syncsub_event_position(culprits->events));
	syncsub_holds_store(subscription->number, syncsub_positions_array(&first),
						hold);
	for (int i = 1; i < culprits->count; i++)
	{
		if (syncsub_would_receive(subscription, &culprits->events[i], NULL))
			syncsub_positions_add(&rest,
								  syncsub_event_position(&culprits->events[i]));
	}
	if (hold.stream)
	{
		hold.reason = "held";
		hold.retry = (SyncsubRetry){0};
	}
	if (rest.count > 0)
		syncsub_holds_store(subscription->number,
							syncsub_positions_array(&rest), hold);
}

static void
log_failure(const SyncsubSubscription *subscription,
			const SyncsubFailure *failure, const char *given_up)
{
	ereport(
		LOG, errcode(failure->sqlstate),
		given_up ?
			errmsg("syncsub subscription \"%s\" has given up %s: %s",
				   subscription->id, given_up, failure->message) :
			errmsg(
				"syncsub subscription \"%s\" failed, and will be retried: %s",
				subscription->id, failure->message),
		failure->context ? errdetail_internal("%s", failure->context) : 0);
}

text *
syncsub_failure_set_aside(SyncsubSubscription *subscription,
						  const SyncsubFailure *failure)
{
	bool rebuilding = subscription->state == SYNCSUB_REBUILDING;
	int limit = syncsub_max_attempts(subscription);
	SyncsubCheckpoint checkpoint;
	SyncsubBatch culprits;
	SyncsubHold hold;
	bool is_first;
	bool given_up;

	if (failure->position == 0 ||
		syncsub_handler_problem(&subscription->handler) != NULL)
		return NULL;
	checkpoint = syncsub_checkpoint_latest(subscription->number);
	hold = syncsub_hold_lock(subscription->number, failure->position);
	if (checkpoint.failed_at == failure->position &&
		hold.retry.back_off_ms == 0)
		hold.retry = checkpoint.retry;
	is_first = hold.retry.back_off_ms == 0;
	hold.retry = syncsub_back_off(hold.retry, failure->is_attempt,
								  GetCurrentTimestamp());
	given_up = (hold.reason && strcmp(hold.reason, "failed") == 0) ||
			   (failure->is_attempt && limit > 0 &&
				hold.retry.attempts >= limit);
	if (!given_up && subscription->options.partitions == 0 &&
		(hold.reason == NULL || rebuilding))
		return NULL;

	culprits = fetch_culprits(subscription, failure->position,
							  subscription->handler.takes_array);
	if (culprits.count == 0)
		return NULL;
	hold.reason = given_up ? "failed" : "retrying";
	hold.retry.at = given_up ? 0 : hold.retry.at;
	hold.stream = given_up && subscription->skips ?
					  NULL :
					  syncsub_event_stream(culprits.events);
	hold.repeated = rebuilding && (!subscription->async ||
								   failure->position <= checkpoint.seen_up_to);
	hold.sqlstate = failure->sqlstate;
	hold.error = failure->message;
	store(subscription, &culprits, hold);
	if (given_up || (is_first && failure->is_attempt))
		log_failure(subscription, failure,
					given_up ? syncsub_describe_event(culprits.events) : NULL);
	return syncsub_event_stream(culprits.events);
}

void
syncsub_failure_hold_up(SyncsubSubscription *subscription,
						const SyncsubCheckpoint *checkpoint,
						const SyncsubFailure *failure)
{
	int64 position = failure->position > 0 ? failure->position :
											 checkpoint->failed_at;
	bool is_attempt = failure->is_attempt &&
					  syncsub_handler_problem(&subscription->handler) == NULL;
	char *culprit = syncsub_feed_describe(failure->position);
	SyncsubRetry retry = checkpoint->retry;

	if (position != checkpoint->failed_at)
		retry.attempts = 0;
	retry = syncsub_back_off(retry, is_attempt, GetCurrentTimestamp());
	if (checkpoint->problem == NULL ||
		(failure->position > 0 && position != checkpoint->failed_at) ||
		(position == 0 &&
		 strstr(checkpoint->problem, failure->message) == NULL))
		log_failure(subscription, failure, NULL);
	syncsub_checkpoint_fail(
		subscription->number,
		psprintf(
			"%s failed with SQLSTATE %s after %lld %s: %s",
			culprit ? culprit : "a batch", unpack_sql_state(failure->sqlstate),
			(long long) retry.attempts,
			retry.attempts == 1 ? "attempt" : "attempts", failure->message),
		position, retry);
}
