/*-------------------------------------------------------------------------
 *
 * timer_job.h
 *	  A worker's work for timers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WORKER_TIMER_JOB_H
#define SYNCSUB_WORKER_TIMER_JOB_H

#include "datatype/timestamp.h"

/* Returns the time before which this worker is to leave timers alone. */
extern TimestampTz syncsub_timer_job_not_before(void);

/*
 * Fires a batch that has been claimed, and records any failure.  If a stream is
 * given, it waits for that one.  Returns whether any timer has fired.  The
 * cache must be pinned.
 */
extern bool syncsub_timer_job_run(text *held);

/* Returns the place of the timer that is firing, or 0. */
extern int64 syncsub_timer_job_culprit(void);

#endif /* SYNCSUB_WORKER_TIMER_JOB_H */
