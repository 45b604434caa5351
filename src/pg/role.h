/*-------------------------------------------------------------------------
 *
 * role.h
 *	  Running as another role, under a pinned search_path.
 *
 * This is the one place that switches role.  It does what PostgreSQL does
 * around a SECURITY DEFINER function with a SET clause, and as there, an
 * error needs no cleanup: aborting the (sub)transaction undoes both.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_ROLE_H
#define SYNCSUB_PG_ROLE_H

/* The path for SQL that must not depend on anything that a user has created. */
#define SYNCSUB_SYSTEM_PATH "pg_catalog, pg_temp"

/* The role and settings to go back to.  Start with all zeroes. */
typedef struct SyncsubSavedRole
{
	Oid user;
	int security_context;
	int guc_level;
} SyncsubSavedRole;

/* This may be called again, cheaply, before one syncsub_role_restore(). */
extern void syncsub_role_switch(SyncsubSavedRole *saved, Oid user,
								const char *search_path);

/* Sets a parameter until syncsub_role_restore(). */
extern void syncsub_pin_setting(const char *name, const char *value);

/* Does nothing unless syncsub_role_switch() was called. */
extern void syncsub_role_restore(SyncsubSavedRole *saved);

/* As whom a transaction's deferred work is to run. */
typedef struct SyncsubCommitter
{
	Oid user; /* invalid if there can be none */
	const char *search_path;
} SyncsubCommitter;

/* Commits a background worker's transaction. */
extern void syncsub_commit_as(SyncsubCommitter committer);

/* Returns the schemas now in force, as a search_path that ends with pg_temp. */
extern char *syncsub_current_path(void);

#endif /* SYNCSUB_PG_ROLE_H */
