/*-------------------------------------------------------------------------
 *
 * filter.h
 *	  A subscription's filter: one SQL expression over an event's columns.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_FILTER_H
#define SYNCSUB_SUBSCRIPTION_FILTER_H

#include "event/event.h"

typedef struct SyncsubFilter SyncsubFilter;

/*
 * Checks a filter under the session's settings, and returns it as a predicate:
 * text in which every constant is fixed, so that it means the same anywhere.
 */
extern char *syncsub_filter_to_predicate(const char *filter);

/* Makes a predicate ready to run.  It lives as long as the context. */
extern SyncsubFilter *syncsub_filter_compile(const char *predicate,
											 MemoryContext context);

/* NULL is no match.  Raises if the expression does. */
extern bool syncsub_filter_matches(SyncsubFilter *filter,
								   const SyncsubEvent *event);

#endif /* SYNCSUB_SUBSCRIPTION_FILTER_H */
