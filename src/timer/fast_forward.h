/*-------------------------------------------------------------------------
 *
 * fast_forward.h
 *	  Doing a transaction's own background work at once, for tests.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_TIMER_FAST_FORWARD_H
#define SYNCSUB_TIMER_FAST_FORWARD_H

#include "datatype/timestamp.h"

/*
 * Returns the number of timers fired.  The transaction can then only roll back.
 */
extern int64 syncsub_run_fast_forward(TimestampTz until);

#endif /* SYNCSUB_TIMER_FAST_FORWARD_H */
