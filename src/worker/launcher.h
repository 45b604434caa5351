/*-------------------------------------------------------------------------
 *
 * launcher.h
 *	  The process that starts workers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WORKER_LAUNCHER_H
#define SYNCSUB_WORKER_LAUNCHER_H

/* Has it start with the server. This is for when the library is preloaded. */
extern void syncsub_register_launcher(void);

#endif /* SYNCSUB_WORKER_LAUNCHER_H */
