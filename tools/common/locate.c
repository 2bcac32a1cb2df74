/* locate.c: paths relative to the running executable. */
#include "common/locate.h"

#include <err.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/text.h"

/* The build leaves this file beside the command, which is two directories below its root. */
#define BUILD_TREE_MARK "in-build-tree"

static const char *const installed_dirs[] = {
    [FILE_HELPER] = TINGE_HELPER_DIR,
    [FILE_LIBRARY] = TINGE_LIBRARY_DIR,
    [FILE_LIBGC] = TINGE_LIBRARY_DIR "/tinge/libgc",
    [FILE_DATA] = TINGE_DATA_DIR,
};

char *own_path(void)
{
    char *self = realpath("/proc/self/exe", NULL);

    if (!self)
        self = realpath((const char *)getauxval(AT_EXECFN), NULL);
    return self ? self : text_printf("%s/tinge", TINGE_BIN_DIR);
}

static char *own_directory(void)
{
    char *self = own_path();
    char *directory = text_printf("%s", dirname(self));

    free(self);
    return directory;
}

static bool is_build_tree(const char *directory)
{
    char *mark = text_printf("%s/" BUILD_TREE_MARK, directory);
    bool found = access(mark, F_OK) == 0;

    free(mark);
    return found;
}

/* Where `target` is now, if the directory configured as TINGE_BIN_DIR is now `here`. */
static char *moved_with_command(const char *here, const char *target)
{
    const char *bin = TINGE_BIN_DIR "/";
    char *path = text_printf("%s", here);
    size_t shared = 0;

    for (size_t i = 0; bin[i] && bin[i] == target[i]; i++) {
        if (bin[i] == '/')
            shared = i + 1;
    }
    for (const char *slash = bin + shared; (slash = strchr(slash, '/')); slash++)
        text_append(&path, "/..");
    text_append(&path, "/%s", target + shared);
    return path;
}

static char *expected_path(file_role role, const char *build_dir, const char *name)
{
    char *here = own_directory();
    char *path = is_build_tree(here) ? text_printf("%s/../../%s", here, build_dir)
                                     : moved_with_command(here, installed_dirs[role]);

    text_append(&path, "/%s", name);
    free(here);
    return path;
}

char *locate(file_role role, const char *build_dir, const char *name)
{
    char *path = expected_path(role, build_dir, name);
    char *found = realpath(path, NULL);

    free(path);
    return found;
}

char *locate_or_exit(file_role role, const char *build_dir, const char *name, int status)
{
    char *found = locate(role, build_dir, name);

    if (!found)
        errx(status, "%s is missing: it should be at %s", name,
             expected_path(role, build_dir, name));
    return found;
}
