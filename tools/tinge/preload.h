/* preload.h: the environment that puts a library into the programs that this process runs. */
#ifndef TINGE_TOOLS_PRELOAD_H
#define TINGE_TOOLS_PRELOAD_H

/* `tinge run` failed by itself. As with env(1), 126 and 127 are about the program. */
#define EXIT_CANNOT_PRELOAD 125

/* Puts the library at the absolute `path` first in LD_PRELOAD, keeping what is there. */
void preload_library(const char *path);

/* Exits on failure. */
void set_variable(const char *name, const char *value);

#endif
