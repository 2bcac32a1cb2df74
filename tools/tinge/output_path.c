#include "tinge/output_path.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"
#include "tinge/preload.h"

/* Why no file can be written at `path`, as an errno value, or 0. A directory whose name depends on
 * the process cannot be checked. */
static int output_obstacle(const char *path)
{
    struct stat status;

    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? EISDIR : access(path, W_OK) == 0 ? 0 : errno;
    if (errno != ENOENT)
        return errno;

    char *copy = text_printf("%s", path);
    const char *directory = dirname(copy);
    int obstacle = strstr(directory, "%p") || access(directory, W_OK | X_OK) == 0 ? 0 : errno;
    free(copy);
    return obstacle;
}

void set_output_path(const command_line *line, const char *flag_name, const char *name,
                     const char *path)
{
    if (!path)
        return;

    int obstacle = output_obstacle(path);
    if (obstacle)
        flags_fail(line, "%s cannot be '%s' (%s); it accepts a file that can be written", flag_name,
                   path, strerror(obstacle));

    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = here && !strchr(here, '%') ? text_printf("%s/%s", here, path) : NULL;
    set_variable(name, absolute ? absolute : path);
    free(absolute);
    free(here);
}
