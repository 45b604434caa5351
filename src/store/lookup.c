/*-------------------------------------------------------------------------
 *
 * lookup.c
 *	  Finding events by their id.
 *
 * An id that a writer gave is in the index on ids.  A generated one tells its
 * position, up to a multiple of a large range.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "event/id.h"
#include "pg/datum.h"
#include "store/lookup.h"
#include "store/reader.h"

static void
find_generated(const text *id, const text *source, Tuplestorestate *result)
{
	int64 position = syncsub_id_position(id);
	SyncsubScan scan;

	if (position < 0)
		return;
	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   SYNCSUB_STATEMENT_SNAPSHOT);
	for (;;)
	{
		ScanKeyData key = syncsub_key_int(1, BTGreaterEqualStrategyNumber,
										  position);
		int64 found;
		int64 ranges;

		syncsub_scan_seek(&scan, &key, 1);
		if (!syncsub_scan_next(&scan, ForwardScanDirection))
			break;
		found = syncsub_scan_int(&scan, EVENT_POSITION);
		if (syncsub_text_equal(PointerGetDatum(id),
							   syncsub_scan_value(&scan, EVENT_ID)) &&
			syncsub_id_fits(id, found,
							syncsub_scan_int(&scan, EVENT_RECORDED_AT)) &&
			(source == NULL ||
			 syncsub_text_equal(PointerGetDatum(source),
								syncsub_scan_value(&scan, EVENT_SOURCE))))
			syncsub_reader_put_row(&scan, result);

		ranges = (found - position) / SYNCSUB_ID_POSITION_RANGE + 1;
		if (ranges > (PG_INT64_MAX - position) / SYNCSUB_ID_POSITION_RANGE)
			break;
		position += ranges * SYNCSUB_ID_POSITION_RANGE;
	}
	syncsub_scan_end(&scan);
}

void
syncsub_lookup_events(const text *id, const text *source,
					  Tuplestorestate *result)
{
	ScanKeyData keys[] = {syncsub_key_text(1, PointerGetDatum(id)),
						  syncsub_key_text(2, PointerGetDatum(source))};
	SyncsubScan scan;

	find_generated(id, source, result);
	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_ID, AccessShareLock,
					   SYNCSUB_STATEMENT_SNAPSHOT);
	syncsub_scan_seek(&scan, keys, source ? 2 : 1);
	while (syncsub_scan_next(&scan, ForwardScanDirection))
		syncsub_reader_put_row(&scan, result);
	syncsub_scan_end(&scan);
}
