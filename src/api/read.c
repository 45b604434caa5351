/*-------------------------------------------------------------------------
 *
 * read.c
 *	  The SQL functions that read events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "api/arguments.h"
#include "event/cloudevent.h"
#include "event/id.h"
#include "store/dcb.h"
#include "store/feed.h"
#include "store/head.h"
#include "store/lookup.h"
#include "store/position.h"
#include "store/replica.h"
#include "store/stream.h"

PG_FUNCTION_INFO_V1(syncsub_read);
Datum
syncsub_read(PG_FUNCTION_ARGS)
{
	text *stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");
	int64 after_version = syncsub_arg_count(fcinfo, 1, "after_version", 0);
	int64 max_count = syncsub_arg_count(fcinfo, 2, "max_count", PG_INT64_MAX);

	syncsub_require_reader();
	syncsub_stream_read(stream_id, after_version, max_count,
						syncsub_begin_events_result(fcinfo));
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(syncsub_stream_version);
Datum
syncsub_stream_version(PG_FUNCTION_ARGS)
{
	text *stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");

	syncsub_require_reader();
	PG_RETURN_INT64(
		syncsub_stream_version_in(stream_id, SYNCSUB_STATEMENT_SNAPSHOT));
}

PG_FUNCTION_INFO_V1(syncsub_lookup);
Datum
syncsub_lookup(PG_FUNCTION_ARGS)
{
	text *id = syncsub_arg_name(fcinfo, 0, "id");
	text *source = PG_ARGISNULL(1) ? NULL :
									 syncsub_arg_name(fcinfo, 1, "source");

	syncsub_require_reader();
	syncsub_lookup_events(id, source, syncsub_begin_events_result(fcinfo));
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(syncsub_read_all);
Datum
syncsub_read_all(PG_FUNCTION_ARGS)
{
	int64 after = syncsub_arg_count(fcinfo, 0, "after_position", 0);
	int64 max_count = syncsub_arg_count(fcinfo, 1, "max_count", PG_INT64_MAX);
	ArrayType *types = syncsub_arg_names(fcinfo, 2, "types");
	TimestampTz deadline = syncsub_arg_deadline(fcinfo, 3, "timeout");

	syncsub_require_reader();
	syncsub_feed_read(after, max_count, types, deadline,
					  syncsub_begin_events_result(fcinfo));
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(syncsub_head);
Datum
syncsub_head(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(syncsub_head_for_statement());
}

PG_FUNCTION_INFO_V1(syncsub_dcb_read);
Datum
syncsub_dcb_read(PG_FUNCTION_ARGS)
{
	SyncsubQuery *query = syncsub_parse_query(
		DatumGetJsonbP(syncsub_arg(fcinfo, 0, "query")), "query");
	int64 after = syncsub_arg_count(fcinfo, 1, "after_position", 0);
	int64 max_count = syncsub_arg_count(fcinfo, 2, "max_count", PG_INT64_MAX);

	syncsub_require_reader();
	syncsub_refuse_on_replica("syncsub_dcb_read()");
	syncsub_position_check_after(after);
	syncsub_begin_events_result(fcinfo);
	syncsub_dcb_read_matches(query, after, max_count, syncsub_return_event,
							 fcinfo);

	/* The client will rely on these positions, even after a crash. */
	(void) syncsub_position_last_durable();
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(syncsub_to_cloudevent);
Datum
syncsub_to_cloudevent(PG_FUNCTION_ARGS)
{
	PG_RETURN_JSONB_P(syncsub_cloudevent_from_row(
		DatumGetHeapTupleHeader(syncsub_arg(fcinfo, 0, "event"))));
}

/*
 * This is the predicate of an index.  It skips the extension's version check,
 * so that VACUUM and REINDEX work while an update of the extension is due.
 */
PG_FUNCTION_INFO_V1(syncsub_id_is_generated);
Datum
syncsub_id_is_generated(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(syncsub_id_fits(PG_GETARG_TEXT_PP(0), PG_GETARG_INT64(1),
								   PG_GETARG_TIMESTAMPTZ(2)));
}
