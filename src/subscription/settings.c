/*-------------------------------------------------------------------------
 *
 * settings.c
 *	  The settings that a handler runs under, whoever calls it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tsearch/ts_cache.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/guc.h"

#include "pg/datum.h"
#include "pg/role.h"
#include "subscription/settings.h"

bool
syncsub_settings_in_force(const SyncsubSettings *settings)
{
	return settings->time_zone == session_timezone &&
		   settings->date_style == DateStyle &&
		   settings->date_order == DateOrder &&
		   settings->interval_style == IntervalStyle &&
		   settings->extra_float_digits == extra_float_digits &&
		   settings->bytea_output == bytea_output &&
		   strcmp(settings->text_search_config, TSCurrentConfig) == 0;
}

void
syncsub_settings_pin(SyncsubSettings *settings)
{
	Datum *assignments;
	int count = syncsub_unpack_texts(PointerGetDatum(settings->assignments),
									 &assignments);

	for (int i = 0; i < count; i++)
	{
		char *name = TextDatumGetCString(assignments[i]);
		char *value = strchr(name, '=');

		if (value == NULL)
			elog(ERROR, "setting \"%s\" has no value", name);
		*value++ = '\0';
		if (strcmp(GetConfigOption(name, false, false), value) != 0)
			syncsub_pin_setting(name, value);
		pfree(name);
	}
	pfree(assignments);

	settings->time_zone = session_timezone;
	settings->date_style = DateStyle;
	settings->date_order = DateOrder;
	settings->interval_style = IntervalStyle;
	settings->extra_float_digits = extra_float_digits;
	settings->bytea_output = bytea_output;
	strlcpy(settings->text_search_config, TSCurrentConfig,
			sizeof(settings->text_search_config));
}
