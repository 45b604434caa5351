/*-------------------------------------------------------------------------
 *
 * reset.h
 *	  The configured function that removes one stream's rows from a projection.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_RESET_H
#define SYNCSUB_SUBSCRIPTION_RESET_H

#include "subscription/subscription.h"

/* Tells whether a function has the signature for that. */
extern bool syncsub_resets_stream(Form_pg_proc function);

/*
 * Describes the function that the current user names in the option, or raises.
 */
extern SyncsubFunction syncsub_reset_define(const char *name);

/*
 * Switches to the role and settings that it runs under, until
 * syncsub_role_restore(), and returns it.  Raises if it cannot be called.
 */
extern Oid syncsub_reset_enter(SyncsubSubscription *subscription,
							   SyncsubSavedRole *saved);

#endif /* SYNCSUB_SUBSCRIPTION_RESET_H */
