#include "os/mappings.h"

#include "base/sys.h"
#include "os/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

#define FIRST_CAPACITY 4096

/* Enough for the fields and the start of the name. A line may be much longer, and still counts. */
#define KEPT_LINE_BYTES 160

static bool begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *skip_field(const char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

static tinge_mapping_source source_named(const char *name)
{
    if (!*name || begins(name, "[heap]") || begins(name, "[anon") || begins(name, "/dev/zero") ||
        begins(name, "/SYSV") || begins(name, "/memfd:") || begins(name, "/anon_hugepage"))
        return TINGE_MAPPED_ANONYMOUS;
    if (begins(name, "[stack]"))
        return TINGE_MAPPED_MAIN_STACK;
    if (begins(name, "anon_inode:[io_uring]") || begins(name, "/[aio]"))
        return TINGE_MAPPED_IO_RING;
    return *name == '[' ? TINGE_MAPPED_BY_KERNEL : TINGE_MAPPED_FILE;
}

static bool grow(tinge_mappings *list)
{
    size_t capacity = tinge_max(2 * list->capacity, FIRST_CAPACITY);
    tinge_mapping *items = tinge_meta_map(capacity * sizeof *items);

    if (!items)
        return false;
    if (list->items)
        memcpy(items, list->items, list->count * sizeof *items);
    /* A child that is forked meanwhile must not find items with the capacity of others. */
    tinge_mappings old = *list;
    list->items = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    list->capacity = capacity;
    atomic_signal_fence(memory_order_seq_cst);
    list->items = items;
    tinge_meta_unmap(old.items, old.capacity * sizeof *items);
    return true;
}

/* start-end rwxp offset device inode name */
static bool parse_line(const char *line, tinge_mapping *mapping)
{
    uintptr_t start = tinge_take_hex(&line), end = tinge_take_hex(&line);

    if (end <= start || strcspn(line, " ") != 4)
        return false;
    *mapping = (tinge_mapping){
        .start = start,
        .end = end,
        .source = source_named(skip_field(skip_field(skip_field(skip_field(line))))),
        .readable = line[0] == 'r',
        .writable = line[1] == 'w',
        .executable = line[2] == 'x',
        .shared = line[3] == 's',
    };
    return true;
}

static int add_line(tinge_mappings *list, const char *line)
{
    tinge_mapping mapping;

    if (!parse_line(line, &mapping))
        return EINVAL;
    /* A mapping that grew between two reads is listed again. */
    if (list->count)
        mapping.start = tinge_max(mapping.start, list->items[list->count - 1].end);
    if (mapping.end <= mapping.start)
        return 0;
    if (list->count == list->capacity && !grow(list))
        return ENOMEM;
    list->items[list->count++] = mapping;
    return 0;
}

static int read_lines(tinge_mappings *list, long file)
{
    char chunk[4096];
    char line[KEPT_LINE_BYTES];
    size_t kept = 0;
    long got;

    while ((got = TINGE_SYS(SYS_read, file, chunk, sizeof chunk)) > 0) {
        for (const char *at = chunk, *end = chunk + got; at < end;) {
            const char *newline = memchr(at, '\n', (size_t)(end - at));
            size_t length = (size_t)((newline ? newline : end) - at);
            size_t copied = tinge_min(length, sizeof line - 1 - kept);

            memcpy(line + kept, at, copied);
            kept += copied;
            if (!newline)
                break;
            line[kept] = '\0';
            kept = 0;
            at = newline + 1;

            int error = add_line(list, line);
            if (error)
                return error;
        }
    }
    return got < 0 ? (int)-got : list->count ? 0 : ENODATA;
}

int tinge_mappings_read(tinge_mappings *list, const char *path)
{
    list->count = 0;
    /* Before the kernel's list is read, so that it is not changed by being read. */
    if (!list->items && !grow(list))
        return ENOMEM;

    long file = TINGE_SYS(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return (int)-file;

    int error = read_lines(list, file);
    TINGE_SYS(SYS_close, file);
    return error;
}

/* Each mapping's line is followed by lines such as "Swap:    8 kB", which begin with a capital. */
bool tinge_mappings_each_swapped(const char *details_path, tinge_address_range_fn *visit,
                                 void *context)
{
    tinge_mapping mapping = { 0 };
    tinge_lines lines;

    tinge_lines_open(&lines, details_path);
    for (const char *line; (line = tinge_lines_next(&lines));) {
        if (parse_line(line, &mapping) || !begins(line, "Swap:"))
            continue;
        if (mapping.shared && mapping.source == TINGE_MAPPED_ANONYMOUS && *skip_field(line) != '0')
            visit((tinge_address_range){ mapping.start, mapping.end }, context);
        mapping.shared = false;
    }
    tinge_lines_close(&lines);
    return !lines.has_failed;
}

const tinge_mapping *tinge_mappings_find(const tinge_mappings *list, uintptr_t address)
{
    for (size_t low = 0, high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (address < list->items[middle].start)
            high = middle;
        else if (address >= list->items[middle].end)
            low = middle + 1;
        else
            return &list->items[middle];
    }
    return NULL;
}
