/* output_path.h: flags that name a file for the program's processes to write. */
#ifndef TINGE_TOOLS_OUTPUT_PATH_H
#define TINGE_TOOLS_OUTPUT_PATH_H

#include "common/flags.h"

/* Sets the variable `name`, unless `path` is NULL. The file is written as the program exits, by
 * when a mistake would have cost the whole run, so it is checked now. The path is made absolute,
 * since the program's descendants may start in other directories. */
void set_output_path(const command_line *line, const char *flag_name, const char *name,
                     const char *path);

#endif
