/*-------------------------------------------------------------------------
 *
 * launcher.h
 *	  Starting the workers with the server, when the library is preloaded.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WORKER_LAUNCHER_H
#define SYNCSUB_WORKER_LAUNCHER_H

extern void syncsub_register_launcher(void);

#endif /* SYNCSUB_WORKER_LAUNCHER_H */
