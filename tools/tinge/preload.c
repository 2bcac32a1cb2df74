/* preload.c: naming a library in LD_PRELOAD, whatever its path.
 *
 * The loader splits that variable at spaces and colons, expands $ in it, and has no quoting. A path
 * with one of those is reached through a symbolic link in a directory of the user's own. The link
 * is named after the path and stays, since the program's descendants may need it at any time. */
#include "tinge/preload.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"

#define UNQUOTABLE " :$"

void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        err(EXIT_CANNOT_PRELOAD, "cannot set %s", name);
}

static bool can_be_named(const char *path)
{
    return path && path[0] == '/' && !strpbrk(path, UNQUOTABLE);
}

/* Whoever could write to it could choose the code that the program runs. */
static bool make_private_directory(const char *path)
{
    struct stat status;

    return (mkdir(path, 0700) == 0 || errno == EEXIST) && lstat(path, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static uint64_t hash_of(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

static bool make_link(const char *link, const char *target)
{
    if (symlink(target, link) == 0)
        return true;

    char *existing = realpath(link, NULL);
    bool is_right = existing && strcmp(existing, target) == 0;
    free(existing);
    return is_right;
}

/* NULL if no link can be made under `base`. */
static char *link_under(const char *base, const char *target)
{
    if (!can_be_named(base))
        return NULL;

    char *directory = text_printf("%s/tinge-%u", base, (unsigned)geteuid());
    char *link =
        text_printf("%s/%016" PRIx64 "-%s", directory, hash_of(target), strrchr(target, '/') + 1);
    bool made = make_private_directory(directory) && make_link(link, target);

    free(directory);
    if (made)
        return link;
    free(link);
    return NULL;
}

static char *nameable_path(const char *path)
{
    const char *const bases[] = { getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp" };

    if (can_be_named(path))
        return text_printf("%s", path);
    for (size_t i = 0; i < sizeof(bases) / sizeof(bases[0]); i++) {
        char *link = link_under(bases[i], path);

        if (link)
            return link;
    }
    errx(EXIT_CANNOT_PRELOAD,
         "LD_PRELOAD cannot hold the path '%s', and no link to it could be made in "
         "XDG_RUNTIME_DIR, TMPDIR or /tmp",
         path);
}

void preload_library(const char *path)
{
    const char *earlier = getenv("LD_PRELOAD");
    char *list = nameable_path(path);

    if (earlier && *earlier)
        text_append(&list, ":%s", earlier);
    set_variable("LD_PRELOAD", list);
    free(list);
}
