/*-------------------------------------------------------------------------
 *
 * lifecycle.h
 *	  Pausing, resuming and cancelling subscriptions, singly or by model.
 *
 * Each function returns whether it changed anything.  None waits for writers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_LIFECYCLE_H
#define SYNCSUB_SUBSCRIPTION_LIFECYCLE_H

#include "utils/array.h"

#include "subscription/subscription.h"

/* Sets a subscription running or paused. */
extern bool syncsub_lifecycle_switch(const char *id, SyncsubState to);
extern bool syncsub_lifecycle_cancel(const char *id);

extern bool syncsub_lifecycle_stop(const char *model);
extern bool syncsub_lifecycle_start(const char *model);
extern bool syncsub_lifecycle_shutdown(const char *model);

/* Drops the misses at these positions, or all. Returns how many there were. */
extern int64 syncsub_lifecycle_forget(const char *id, ArrayType *positions);

/*
 * Deletes what cancelled subscriptions left.  The caller has locked writers
 * out.
 */
extern void syncsub_lifecycle_sweep(void);

#endif /* SYNCSUB_SUBSCRIPTION_LIFECYCLE_H */
