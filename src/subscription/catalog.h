/*-------------------------------------------------------------------------
 *
 * catalog.h
 *	  The table of subscriptions.
 *
 * Row locks order all changes: first the model's row, then the subscription's.
 * Writers of events lock none of them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_CATALOG_H
#define SYNCSUB_SUBSCRIPTION_CATALOG_H

#include "pg/compat.h"
#include "subscription/subscription.h"

/* How a subscription compares with the stored one that has its id. */
typedef struct SyncsubComparison
{
	bool exists;
	bool same_mode;
	bool same_definition;
} SyncsubComparison;

extern SyncsubComparison syncsub_catalog_compare(
	const SyncsubSubscription *subscription);

/* Stores a new subscription, and gives it its number. */
extern void syncsub_catalog_insert(SyncsubSubscription *subscription);

/* Changes the definition of the subscription that has this one's id. */
extern void syncsub_catalog_replace(const SyncsubSubscription *subscription);

/*
 * Sets some options of a locked subscription, and returns all that are set.  If
 * they name a reset function, that must be given.
 */
extern Jsonb *syncsub_catalog_merge_options(int64 number, const Jsonb *options,
											const SyncsubFunction *reset);

/* These two raise if the id is unknown.  The second also locks the row. */
extern int64 syncsub_catalog_number(const char *id);
extern SyncsubState syncsub_catalog_lock(const char *id, int64 *number);

/*
 * Locks the row if there is one.  Returns false if it is busy and not waited
 * for.
 */
extern bool syncsub_catalog_lock_if_exists(const char *id, bool wait);

/* This also ends the worker's replay of the subscription, if there is one. */
extern void syncsub_catalog_set_state(int64 number, SyncsubState state);

/* Does the same for one that is to get all history. */
extern void syncsub_catalog_note_rebuild(int64 number, SyncsubState state);

/* Changes a model's subscriptions that are in one state.  Were there any? */
extern bool syncsub_catalog_switch_model(const char *model, SyncsubState from,
										 SyncsubState to);

/*
 * Deletes one subscription, or with a NULL id a model's, and notes them as
 * cancelled.  Returns their numbers, or NULL if there were none.
 */
extern ArrayType *syncsub_catalog_delete(const char *id, const char *model);

/*
 * Returns the numbers that are noted as cancelled, or NULL if there are none.
 */
extern ArrayType *syncsub_catalog_cancelled(void);

/*
 * Deletes from syncsub_cancelled those that have no checkpoint left, and
 * returns them.
 */
extern ArrayType *syncsub_catalog_forget_cancelled(void);

syncsub_noreturn extern void syncsub_refuse_unknown_subscription(
	const char *id);

#endif /* SYNCSUB_SUBSCRIPTION_CATALOG_H */
