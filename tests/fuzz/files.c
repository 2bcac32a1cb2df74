#include "base/sys.h"
#include "fuzz.h"
#include "os/memory.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define MOST_OPEN 4
#define FIRST_DESCRIPTOR (INT_MAX - MOST_OPEN) /* above all that the kernel gives */

typedef struct text {
    const uint8_t *at, *end;
} text;

static text input;
static text open_files[MOST_OPEN];
static size_t read_bytes;

void fuzz_serve_files(const uint8_t *data, size_t size, size_t most_bytes)
{
    for (size_t i = 0; i < MOST_OPEN; i++)
        MUST(!open_files[i].at);
    input = (text){ data, data + size };
    read_bytes = most_bytes;
}

static const uint8_t *find(const uint8_t *from, const char *part)
{
    return from ? memmem(from, (size_t)(input.end - from), part, strlen(part)) : NULL;
}

static long open_file(const char *path)
{
    char heading[64];
    const char *slash = strrchr(path, '/');

    (void)snprintf(heading, sizeof heading, "== %s\n", slash ? slash + 1 : path);
    const uint8_t *start = find(input.at, heading);
    if (!start)
        return -ENOENT;
    start += strlen(heading);

    const uint8_t *end = find(start, "== ");
    long file = 0;
    for (; open_files[file].at; file++)
        MUST(file + 1 < MOST_OPEN);
    open_files[file] = (text){ start, end ? end : input.end };
    return FIRST_DESCRIPTOR + file;
}

static text *file_of(uintptr_t descriptor)
{
    MUST(descriptor - FIRST_DESCRIPTOR < MOST_OPEN && open_files[descriptor - FIRST_DESCRIPTOR].at);
    return &open_files[descriptor - FIRST_DESCRIPTOR];
}

static long read_file(text *file, void *to, size_t room)
{
    size_t bytes = tinge_min(tinge_min(room, read_bytes), (size_t)(file->end - file->at));

    memcpy(to, file->at, bytes);
    file->at += bytes;
    return (long)bytes;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
long __real_tinge_sys_call(long number, tinge_sys_arguments arguments);
long __wrap_tinge_sys_call(long number, tinge_sys_arguments arguments);

long __wrap_tinge_sys_call(long number, tinge_sys_arguments arguments)
{
    const uintptr_t *word = arguments.words;

    switch (number) {
    case SYS_openat:
        return open_file((const char *)word[1]);
    case SYS_read:
        return read_file(file_of(word[0]), (void *)word[1], word[2]);
    case SYS_close:
        if (word[0] < FIRST_DESCRIPTOR) /* a warning's copy of stderr */
            break;
        file_of(word[0])->at = NULL;
        return 0;
    case SYS_write:
        if (!memmem((const void *)word[1], word[2], "tinge: fatal: ", 14))
            return (long)word[2];
        break;
    default:
        break;
    }
    return __real_tinge_sys_call(number, arguments);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
