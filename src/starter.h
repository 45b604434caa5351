/*-------------------------------------------------------------------------
 *
 * starter.h
 *	  Starting the workers with the server, when the library is preloaded.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STARTER_H
#define SYNCSUB_STARTER_H

extern void syncsub_register_starter(void);

#endif /* SYNCSUB_STARTER_H */
