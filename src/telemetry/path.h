/* path.h: the path of a file that a setting names, in which %p is the id of the process that writes
 * and %% a percent sign. Nothing here calls malloc. */
#ifndef TINGE_TELEMETRY_PATH_H
#define TINGE_TELEMETRY_PATH_H

#include "base/output.h"

#include <limits.h>

typedef struct tinge_path {
    char pattern[PATH_MAX];
    size_t directory_length; /* the part that came from the working directory, where % is text */
} tinge_path;

/* Ties a relative path to the working directory as it is now. False if the result is too long. */
bool tinge_path_set(tinge_path *path, const char *given);

/* Adds the calling process's path to `text`, and returns whether it depends on the process. */
bool tinge_path_expand(const tinge_path *path, tinge_text *text);

#endif
