/*-------------------------------------------------------------------------
 *
 * best_effort.h
 *	  Writes whose handlers run after the commit.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WRITE_BEST_EFFORT_H
#define SYNCSUB_WRITE_BEST_EFFORT_H

#include "write/write.h"

/*
 * Writes, commits, and then delivers.  Raises SY004 at the end if a handler or
 * the side effect failed.  Call it from a procedure that may commit.
 */
extern void syncsub_write_best_effort(SyncsubWrite *write);

#endif /* SYNCSUB_WRITE_BEST_EFFORT_H */
