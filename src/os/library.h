/* library.h: keeping this library loaded, whoever closes it. These take the loader's lock. */
#ifndef TINGE_OS_LIBRARY_H
#define TINGE_OS_LIBRARY_H

/* Returns a reference, or NULL if the library is part of the executable. */
void *tinge_library_keep(void);

/* Returns 0. It may unload the library, so it is the last thing that a public call does. */
int tinge_library_release(void *reference);

#endif
