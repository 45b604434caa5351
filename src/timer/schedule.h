/*-------------------------------------------------------------------------
 *
 * schedule.h
 *	  Setting and removing timers, and turning one into a write.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_TIMER_SCHEDULE_H
#define SYNCSUB_TIMER_SCHEDULE_H

#include "store/timers.h"
#include "write/write.h"

/*
 * These do nothing while a delivery is being repeated.  A NULL key means all.
 */
extern void syncsub_timer_schedule(text *stream, text *key, TimestampTz due,
								   Jsonb *events);
extern int64 syncsub_timer_unschedule(text *stream, text *key);

/* While this is set, it is told of each timer that is scheduled. */
extern void (*syncsub_timer_observer)(const SyncsubTimer *timer);

/* Sets up the write of a timer's events. */
extern void syncsub_timer_prepare_write(const SyncsubTimer *timer,
										SyncsubWrite *write);

#endif /* SYNCSUB_TIMER_SCHEDULE_H */
