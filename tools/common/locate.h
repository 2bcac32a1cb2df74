/* locate.h: finds the files that the `tinge` command needs, relative to the command itself, so that
 * it works from the build tree, from any prefix, and after that prefix has been moved. */
#ifndef TINGE_TOOLS_LOCATE_H
#define TINGE_TOOLS_LOCATE_H

typedef enum file_role {
    FILE_HELPER,  /* a program in libexecdir/tinge */
    FILE_LIBRARY, /* in libdir */
    FILE_LIBGC,   /* in libdir/tinge/libgc */
    FILE_DATA     /* in datadir/tinge */
} file_role;

/* The absolute path of the running command, which the caller frees. */
char *own_path(void);

/* The absolute path of `name`, which the caller frees, or NULL if there is no such file.
 * `build_dir` is its directory in the build tree, such as "tools/bench". */
char *locate(file_role role, const char *build_dir, const char *name);

/* The same, but a missing file ends the process with a message and `status`. */
char *locate_or_exit(file_role role, const char *build_dir, const char *name, int status);

#endif
