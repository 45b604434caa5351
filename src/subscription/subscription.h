/*-------------------------------------------------------------------------
 *
 * subscription.h
 *	  A subscription in memory, and which events it matches.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_SUBSCRIPTION_H
#define SYNCSUB_SUBSCRIPTION_SUBSCRIPTION_H

#include "utils/relcache.h"

#include "event/name_set.h"
#include "pg/spi.h"
#include "subscription/filter.h"
#include "subscription/handler.h"
#include "subscription/options.h"

typedef enum SyncsubState
{
	SYNCSUB_RUNNING,
	SYNCSUB_PAUSED,
	SYNCSUB_STOPPED,
	SYNCSUB_REBUILDING
} SyncsubState;

extern const char *const syncsub_state_names[];
extern SyncsubState syncsub_state_from_text(Datum name);

typedef struct SyncsubSubscription
{
	char *id;
	int64 number; /* unlike the id, never used again */
	bool async;	  /* it has a checkpoint, and gets events after their commit */
	bool pull; /* it is asynchronous, and has consumers instead of a handler */
	SyncsubState state;
	bool rebuilt_by_worker;	  /* the column "replay" */
	TransactionId changed_by; /* the one that last wrote its row */

	int64 starts_after; /* it has had no event up to here */
	SyncsubOptions options;
	SyncsubFunction reset;	/* if the options name one */
	bool no_stream_rebuild; /* known to be in none; see checkpoint.c */

	/* The definition is the part that "replace" changes. */
	SyncsubHandler handler;
	ArrayType *type_array; /* as the user gave it; NULL means all */
	char *filter_text;	   /* as the user gave it; NULL without a filter */
	char *predicate;	   /* the filter with its constants fixed */
	bool skips;
	bool required;
	bool exclusive;
	char *model;

	/* These are derived from the definition. */
	SyncsubNames types;	   /* none means all */
	SyncsubFilter *filter; /* compiled on first use */
} SyncsubSubscription;

/* A column of syncsub_subscriptions, with a value for it. */
typedef struct SyncsubField
{
	const char *column;
	SyncsubParam value;
} SyncsubField;

/* Makes a subscription from a row of syncsub_subscriptions. */
extern SyncsubSubscription *syncsub_subscription_from_row(TupleTableSlot *row);

/* Returns the columns that hold the definition, ending with a zeroed field. */
extern SyncsubField *syncsub_subscription_definition(
	const SyncsubSubscription *subscription);

/*
 * Raises 40001 if a fixed snapshot is older than the subscription's row.  A
 * backfill, catch-up or rebuild ends by writing that row, so the handler could
 * not see all of its projection.
 */
extern void syncsub_subscription_check_snapshot(
	const SyncsubSubscription *subscription);

extern bool syncsub_subscription_takes_type(
	const SyncsubSubscription *subscription, Datum type);

/*
 * Tells whether an event passes the filter, in today's shape.  Raises if the
 * filter or an upcast does.
 */
extern bool syncsub_subscription_accepts(SyncsubSubscription *subscription,
										 const SyncsubEvent *event);

/* Returns after how many failures an event is given up, or 0 for never. */
static inline int
syncsub_max_attempts(const SyncsubSubscription *subscription)
{
	return Max(subscription->options.max_attempts, subscription->skips ? 1 : 0);
}

/*
 * Has workers take notice when a transaction that changes or deletes this row
 * commits.
 */
extern void syncsub_subscription_note_change(Relation table, HeapTuple row);

/*
 * Returns the stream within which the event must keep its order.  For an
 * exclusive subscription, all events count as one.
 */
extern text *syncsub_subscription_stream(
	const SyncsubSubscription *subscription, const SyncsubEvent *event);

static inline const char *
syncsub_subscription_mode(const SyncsubSubscription *subscription)
{
	if (subscription->pull)
		return "pull";
	return subscription->async ? "async" : "sync";
}

/* Sorts a list of subscriptions by id. */
extern int syncsub_compare_ids(const ListCell *a, const ListCell *b);

#endif /* SYNCSUB_SUBSCRIPTION_SUBSCRIPTION_H */
