/*-------------------------------------------------------------------------
 *
 * catalog.h
 *	  The states of subscriptions and models, as the catalog tables hold them.
 *
 * Row locks order all changes: first the model's row, then subscriptions' rows.
 * Writers themselves lock none of them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_CATALOG_H
#define SYNCSUB_SUBSCRIPTION_CATALOG_H

#include "subscription/cache.h"

/* Locks a model, shared or not, and returns its state.  Raises if unknown. */
extern char *syncsub_lock_model(const char *model, bool shared);

/* Raises if the model, which is in this state, has been shut down. */
extern void syncsub_require_live_model(const char *model, const char *state);

/* The subscription's number.  Raises if it is unknown. */
extern int64 syncsub_subscription_number(const char *id);

/* Locks a subscription's row, and returns its state.  Raises if unknown. */
extern SyncsubState syncsub_lock_subscription(const char *id, int64 *number);

/* Locks the row if it is still there. */
extern void syncsub_lock_subscription_number(int64 number);

/* This also takes a rebuild out of the worker's hands. */
extern void syncsub_set_state(int64 number, SyncsubState state);

extern void syncsub_refuse_unknown_subscription(const char *id);

/* Changes a model's subscriptions that are in one state.  Were there any? */
extern bool syncsub_switch_model(const char *model, SyncsubState from,
								 SyncsubState to);

/* Removes one subscription, or with a NULL id, a model's.  Were there any? */
extern bool syncsub_remove_subscriptions(const char *id, const char *model);

/* Deletes what removed subscriptions left.  The caller holds the writers. */
extern void syncsub_sweep_cancelled(void);

#endif /* SYNCSUB_SUBSCRIPTION_CATALOG_H */
