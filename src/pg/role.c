/*-------------------------------------------------------------------------
 *
 * role.c
 *	  Running as another role, under a pinned search_path.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "pg/role.h"

void
syncsub_pin_setting(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
}

void
syncsub_role_switch(SyncsubSavedRole *saved, Oid user, const char *search_path)
{
	/* A parameter can be pinned only once in a nesting level. */
	if (OidIsValid(saved->user) &&
		strcmp(namespace_search_path, search_path) != 0)
		syncsub_role_restore(saved);
	if (!OidIsValid(saved->user))
	{
		GetUserIdAndSecContext(&saved->user, &saved->security_context);
		saved->guc_level = NewGUCNestLevel();
		syncsub_pin_setting("search_path", search_path);
	}
	SetUserIdAndSecContext(user, saved->security_context |
									 SECURITY_LOCAL_USERID_CHANGE);
}

void
syncsub_role_restore(SyncsubSavedRole *saved)
{
	if (!OidIsValid(saved->user))
		return;
	AtEOXact_GUC(true, saved->guc_level);
	SetUserIdAndSecContext(saved->user, saved->security_context);
	saved->user = InvalidOid;
}

void
syncsub_commit_as(SyncsubCommitter committer)
{
	SyncsubSavedRole saved = {0};

	/* The commit ends the settings' nesting level, but leaves the role. */
	syncsub_role_switch(&saved, committer.user, committer.search_path);
	CommitTransactionCommand();
	SetUserIdAndSecContext(saved.user, saved.security_context);
}

char *
syncsub_current_path(void)
{
	StringInfoData path;
	ListCell *cell;

	initStringInfo(&path);
	foreach(cell, fetch_search_path(false))
	{
		char *name = get_namespace_name(lfirst_oid(cell));

		if (name && !isAnyTempNamespace(lfirst_oid(cell)))
			appendStringInfo(&path, "%s, ", quote_identifier(name));
	}
	appendStringInfoString(&path, "pg_temp");
	return path.data;
}
