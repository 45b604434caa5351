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
syncsub_failure_describe(const SyncsubBatcher *batcher, const ErrorData *error,
						 int exceeded)
{
	int64 position = syncsub_batch_failed_position(batcher);

	/* A deferred trigger that takes too long is put down to the first event. */
	if (exceeded > 0)
		return (SyncsubFailure){
			position > 0 ? position : batcher->first_position,
			ERRCODE_QUERY_CANCELED,
			psprintf("the handler took longer than %d ms", exceeded),
			error->context, true};
	return (SyncsubFailure){position, error->sqlerrcode, error->message,
							error->context,
							position > 0 && !syncsub_asks_for_retry(error)};
}

/*
 * Returns the events that share the failure.  For an array handler those are
 * the whole write's: it is to get them in one call, and its message may quote
 * any.
 */
static SyncsubBatch
fetch_culprits(SyncsubSubscription *subscription, int64 position)
{
	SyncsubCollector collector = syncsub_collector_start(
		subscription, (SyncsubCut){.size = 1});
	SyncsubBatch *batch = &collector.batch;
	SyncsubFeed feed;
	int kept = 0;

	syncsub_feed_begin(&feed, position - 1,
					   subscription->handler.takes_array ? PG_INT64_MAX :
														   position);
	while (syncsub_feed_next(&feed) &&
		   (batch->count > 0 || feed.position == position) &&
		   !syncsub_collector_ends_before(&collector, &feed.scan))
	{
		if (syncsub_collector_wants_type(&collector, &feed.scan))
			(void) syncsub_collector_add(&collector, &feed.scan, false);
	}
	syncsub_feed_end(&feed);
	for (int i = 0; i < batch->count; i++)
	{
		if (syncsub_would_receive(subscription, &batch->events[i], NULL))
			batch->events[kept++] = batch->events[i];
	}
	return (SyncsubBatch){batch->events, kept};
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
	SyncsubPositionList positions = {0};
	SyncsubBatch culprits;
	SyncsubHold hold;
	bool is_first;
	bool given_up;

	if (failure->position == 0 ||
		(!subscription->pull &&
		 syncsub_handler_problem(&subscription->handler) != NULL))
		return NULL;
	culprits = fetch_culprits(subscription, failure->position);
	if (culprits.count == 0)
		return NULL;
	checkpoint = syncsub_checkpoint_latest(subscription->number);
	hold = syncsub_hold_lock(subscription->number,
							 syncsub_event_position(culprits.events));
	if (checkpoint.failed_at == failure->position &&
		hold.retry.back_off_ms == 0)
		hold.retry = checkpoint.retry;
	is_first = hold.retry.back_off_ms == 0;
	hold.retry = syncsub_back_off(hold.retry, failure->is_attempt,
								  GetCurrentTimestamp());
	if (failure->retry_after)
	{
		hold.retry.at = GetCurrentTimestamp() + *failure->retry_after;
		hold.retry.back_off_ms = Max(hold.retry.back_off_ms,
									 *failure->retry_after / 1000);
	}
	given_up = (hold.reason && strcmp(hold.reason, "failed") == 0) ||
			   (failure->is_attempt && limit > 0 &&
				hold.retry.attempts >= limit);
	if (!given_up && subscription->options.partitions == 0 &&
		(hold.reason == NULL || rebuilding))
		return NULL;

	hold.reason = given_up ? "failed" : "retrying";
	hold.retry.at = given_up ? 0 : hold.retry.at;
	hold.stream = given_up && subscription->skips ?
					  NULL :
					  syncsub_subscription_stream(subscription,
												  culprits.events);
	hold.repeated = rebuilding && (!subscription->async ||
								   failure->position <= checkpoint.seen_up_to);
	hold.sqlstate = failure->sqlstate;
	hold.error = failure->message;
	for (int i = 0; i < culprits.count; i++)
		syncsub_positions_add(&positions,
							  syncsub_event_position(&culprits.events[i]));
	syncsub_holds_store(subscription->number,
						syncsub_positions_array(&positions), hold);
	if (given_up || (is_first && failure->is_attempt && !subscription->pull))
		log_failure(subscription, failure,
					given_up ? syncsub_describe_event(culprits.events) : NULL);
	return syncsub_subscription_stream(subscription, culprits.events);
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
