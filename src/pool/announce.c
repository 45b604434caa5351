/*-------------------------------------------------------------------------
 *
 * announce.c
 *	  Telling the pool of timers that nobody has scheduled here.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pool/announce.h"
#include "pool/request.h"
#include "store/timers.h"

void
syncsub_announce_timers(void)
{
	static bool done = false;
	SyncsubScan scan;

	if (likely(done))
		return;
	syncsub_timers_scan(&scan);
	if (syncsub_scan_next(&scan, ForwardScanDirection))
		syncsub_worker_expect_timer(syncsub_timers_fire_at(&scan));
	syncsub_scan_end_and_unlock(&scan, AccessShareLock);
	done = true;
}
