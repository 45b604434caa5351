/*-------------------------------------------------------------------------
 *
 * erase.c
 *	  The SQL functions that erase events, or parts of them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "api/arguments.h"
#include "pg/extension.h"
#include "write/erase.h"

PG_FUNCTION_INFO_V1(syncsub_redact);
Datum
syncsub_redact(PG_FUNCTION_ARGS)
{
	int64 position = DatumGetInt64(syncsub_arg(fcinfo, 0, "global_position"));
	Jsonb *changes = DatumGetJsonbP(syncsub_arg(fcinfo, 1, "changes"));

	PreventCommandIfReadOnly("syncsub_redact()");
	PG_RETURN_BOOL(
		syncsub_erase_parts(position, changes, fcinfo->flinfo->fn_mcxt));
}

PG_FUNCTION_INFO_V1(syncsub_delete_stream);
Datum
syncsub_delete_stream(PG_FUNCTION_ARGS)
{
	text *stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");

	PreventCommandIfReadOnly("syncsub_delete_stream()");
	PG_RETURN_INT64(syncsub_erase_stream(stream_id));
}

PG_FUNCTION_INFO_V1(syncsub_truncate);
Datum
syncsub_truncate(PG_FUNCTION_ARGS)
{
	if (!has_privs_of_role(GetUserId(), syncsub_extension()->owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_EXTENSION, "syncsub");
	PreventCommandIfReadOnly("syncsub_truncate()");
	syncsub_erase_everything();
	PG_RETURN_VOID();
}
