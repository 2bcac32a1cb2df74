/* trace_file.h: the file that a trace goes to.
 *
 * TRACE-WHOLE   Each write ends with a closing, over which the next begins. So between writes the
 *               file is valid JSON, whatever becomes of the process.
 * TRACE-ALONE   One process writes to a file. It holds the file's lock through a mapping, which a
 *               child does not inherit, and which exec and exit give up.
 *
 * No descriptor is kept, since the program may close it and reuse its number. Every call may change
 * errno, and those that can fail return 0 or an error number. */
#ifndef TINGE_TELEMETRY_TRACE_FILE_H
#define TINGE_TELEMETRY_TRACE_FILE_H

#include "base/output.h"

#include <limits.h>
#include <sys/types.h>

typedef struct tinge_trace_file {
    char path[PATH_MAX];
    dev_t device;
    ino_t inode;
    off_t closing_at;
    long lock_mapping; /* or 0 */
} tinge_trace_file;

/* Makes the file at `file->path` this process's, and empties it. EWOULDBLOCK says that another
 * process is tracing to it. */
int tinge_trace_file_claim(tinge_trace_file *file);
void tinge_trace_file_release(tinge_trace_file *file);

/* Adds `json`, whose closing begins at `closing_at`. If not all of it fits, the file gets the
 * closing alone. */
int tinge_trace_file_add(tinge_trace_file *file, const tinge_text *json, size_t closing_at);

/* As tinge_error_text(), for the errors that these return. */
const char *tinge_trace_file_explain(int error);

#endif
