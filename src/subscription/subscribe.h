/*-------------------------------------------------------------------------
 *
 * subscribe.h
 *	  Declaring subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_SUBSCRIBE_H
#define SYNCSUB_SUBSCRIPTION_SUBSCRIBE_H

#include "subscription/subscription.h"

/*
 * Creates the subscription or, with "replace", changes the one that has its id.
 */
extern void syncsub_subscription_declare(SyncsubSubscription *subscription,
										 bool replace);

/*
 * Sets the given options, resets those that are null, and returns all that are
 * set.
 */
extern Jsonb *syncsub_subscription_configure(const char *id, Jsonb *options);

#endif /* SYNCSUB_SUBSCRIPTION_SUBSCRIBE_H */
