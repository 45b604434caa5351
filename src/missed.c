/*-------------------------------------------------------------------------
 *
 * missed.c
 *	  Recording the events that a subscription did not get.
 *
 * Misses are keyed by the subscription's number, with no foreign key: one would
 * make cancelling wait for writers, and then fail them.  The view joins them
 * to the subscriptions, which hides any that outlive their own.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "missed.h"
#include "sql.h"
#include "transaction.h"

typedef struct FilterTest
{
	SyncsubSubscription *subscription;
	const SyncsubEvent *event;
	bool accepted;
} FilterTest;

static void
test_filter(void *arg)
{
	FilterTest *test = arg;

	test->accepted = syncsub_subscription_accepts(test->subscription,
												  test->event);
}

static void
insert_miss(SyncsubMisses *misses, int64 subscription, Datum position,
			const char *reason, const char *error)
{
	Datum values[] = {Int64GetDatum(subscription), position,
					  CStringGetTextDatum(reason),
					  error ? CStringGetTextDatum(error) : 0};
	bool nulls[] = {false, false, false, error == NULL};

	if (!misses->open)
		syncsub_insert_begin(&misses->insert, SYNCSUB_MISSES);
	misses->open = true;
	syncsub_insert_row(&misses->insert, values, nulls);
	pfree(DatumGetPointer(values[2]));
	if (error)
		pfree(DatumGetPointer(values[3]));
}

bool
syncsub_miss(SyncsubMisses *misses, SyncsubSubscription *subscription,
			 const SyncsubEvent *event, const char *reason, const char *error)
{
	FilterTest test = {subscription, event, true};
	ErrorData *raised = subscription->predicate ?
							syncsub_try(test_filter, &test) :
							NULL;

	if (test.accepted)
		insert_miss(misses, subscription->number, event->values[EVENT_POSITION],
					reason, raised ? raised->message : error);
	if (raised)
		FreeErrorData(raised);
	return test.accepted;
}

void
syncsub_misses_end(SyncsubMisses *misses)
{
	if (!misses->open)
		return;
	syncsub_insert_flush(&misses->insert);
	syncsub_insert_end(&misses->insert);
	syncsub_insert_close(&misses->insert);
	misses->open = false;
}

ArrayType *
syncsub_misses_claim(int64 subscription, ArrayType *positions)
{
	SyncsubResult claimed = syncsub_sql(
		"WITH claimed AS ("
		"  DELETE FROM @.syncsub_misses"
		"  WHERE subscription = $1 AND global_position = ANY ($2)"
		"    AND reason = 'pending'"
		"  RETURNING global_position)"
		"SELECT ARRAY(SELECT * FROM claimed ORDER BY 1)",
		"iI", subscription, positions);

	return DatumGetArrayTypeP(claimed.values[0]);
}

void
syncsub_misses_fail(int64 subscription, ArrayType *positions, const char *error)
{
	syncsub_sql("UPDATE @.syncsub_misses SET reason = 'failed', error = $3"
				" WHERE subscription = $1 AND global_position = ANY ($2)"
				" AND reason = 'pending'",
				"iIs", subscription, positions, error);
}

int64
syncsub_misses_forget(int64 subscription, ArrayType *positions)
{
	return (int64) syncsub_sql(
			   "DELETE FROM @.syncsub_misses WHERE subscription = $1"
			   " AND ($2 IS NULL OR global_position = ANY ($2))",
			   "iI", subscription, positions)
		.count;
}
