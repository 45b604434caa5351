/*-------------------------------------------------------------------------
 *
 * update.c
 *	  The SQL function that only update scripts create, and drop again.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/builtins.h"

#include "api/arguments.h"

/*
 * Runs a GRANT as if the user had typed it.  Within an extension's script,
 * PostgreSQL takes an object's privileges after a GRANT for its initial ones,
 * and pg_dump then leaves them all out.
 */
PG_FUNCTION_INFO_V1(syncsub_run_outside_script);
Datum
syncsub_run_outside_script(PG_FUNCTION_ARGS)
{
	char *sql = TextDatumGetCString(syncsub_arg(fcinfo, 0, "sql"));
	bool in_script = creating_extension;

	creating_extension = false;
	PG_TRY();
	{
		SPI_connect();
		if (SPI_execute(sql, false, 0) < 0)
			elog(ERROR, "could not execute \"%s\"", sql);
		SPI_finish();
	}
	PG_FINALLY();
	{
		creating_extension = in_script;
	}
	PG_END_TRY();
	PG_RETURN_VOID();
}
