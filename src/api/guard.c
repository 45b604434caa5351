/*-------------------------------------------------------------------------
 *
 * guard.c
 *	  The SQL functions behind the event trigger that checks DDL.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "pg/ddl_guard.h"

PG_FUNCTION_INFO_V1(syncsub_check_ddl);
Datum
syncsub_check_ddl(PG_FUNCTION_ARGS)
{
	char *event = syncsub_arg_string(fcinfo, 0, "event");

	if (strcmp(event, "ddl_command_start") == 0)
		syncsub_guard_before();
	else if (strcmp(event, "sql_drop") == 0)
		syncsub_guard_after_drop();
	else
	{
		ObjectAddress member = {
			DatumGetObjectId(syncsub_arg(fcinfo, 2, "classid")),
			DatumGetObjectId(syncsub_arg(fcinfo, 3, "objid"))};

		syncsub_guard_after((CollectedCommand *) DatumGetPointer(
								syncsub_arg(fcinfo, 1, "command")),
							member);
	}
	PG_RETURN_VOID();
}

/*
 * Until a store of the first version is updated, its event triggers call this
 * for all kinds of DDL, which must go on working.
 */
PG_FUNCTION_INFO_V1(syncsub_guard);
Datum
syncsub_guard(PG_FUNCTION_ARGS)
{
	PG_RETURN_VOID();
}
