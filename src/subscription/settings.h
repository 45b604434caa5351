/*-------------------------------------------------------------------------
 *
 * settings.h
 *	  The settings that a handler runs under, whoever calls it.
 *
 * They are those that change the result of everyday expressions, such as a cast
 * from a time to a date.  The default of syncsub_subscriptions.settings lists
 * them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_SETTINGS_H
#define SYNCSUB_SUBSCRIPTION_SETTINGS_H

#include "pgtime.h"
#include "utils/array.h"

/* Start with zeroes but for the first field. */
typedef struct SyncsubSettings
{
	ArrayType *assignments; /* each is "name=value" */

	/*
	 * The server's variables had these values when the settings were last
	 * pinned.
	 */
	const pg_tz *time_zone;
	int date_style;
	int date_order;
	int interval_style;
	int extra_float_digits;
	int bytea_output;
	char text_search_config[NAMEDATALEN * 3];
} SyncsubSettings;

/* This is cheap enough for each call.  It is false before the first pin. */
extern bool syncsub_settings_in_force(const SyncsubSettings *settings);

/* Sets those that differ, until syncsub_role_restore(). */
extern void syncsub_settings_pin(SyncsubSettings *settings);

#endif /* SYNCSUB_SUBSCRIPTION_SETTINGS_H */
