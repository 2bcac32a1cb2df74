#include "leaks/suppressions.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/array.h"
#include "common/text.h"

#define FORMAT_VERSION "1"
#define MOST_FILE_BYTES ((size_t)4 << 20)
#define MOST_BAD_LINES 10

enum { FUNCTION = 1, SOURCE_FILE = 2, MODULE = 4, ANY_FIELD = 7 };

static const struct kind {
    const char *name;
    unsigned fields;
} kinds[] = {
    { "function", FUNCTION },
    { "file", SOURCE_FILE },
    { "module", MODULE },
    { "leak", ANY_FIELD },
};

/* The bytes, terminated, or NULL after a message. It must be a file that every process can read
 * again, which a pipe is not. */
static char *read_bytes(const char *path, size_t *length)
{
    struct stat status;
    const char *obstacle = NULL;
    FILE *file = NULL;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && strcmp(path, "/dev/null") != 0)
        obstacle = "it is not a regular file";
    else if (!(file = fopen(path, "rbe")))
        obstacle = strerror(errno);

    char *bytes = array_resize(NULL, MOST_FILE_BYTES + 1, 1);
    if (file) {
        *length = fread(bytes, 1, MOST_FILE_BYTES + 1, file);
        if (ferror(file) || *length > MOST_FILE_BYTES)
            obstacle = ferror(file) ? strerror(errno) : "it is larger than 4 MiB";
        fclose(file);
    }
    if (!file || obstacle) {
        warnx("cannot read the rules in %s: %s", path, obstacle);
        free(bytes);
        return NULL;
    }
    bytes[*length] = '\0';
    return bytes;
}

/* NULL if it is not valid. */
static char *from_utf16(char *bytes, size_t *length)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    size_t room = 2 * *length;
    char *text = array_resize(NULL, room + 1, 1), *end = text;
    bool is_valid = false;

    if (converter != (iconv_t)-1) {
        is_valid = iconv(converter, &bytes, length, &end, &room) != (size_t)-1;
        iconv_close(converter);
    }
    *end = '\0';
    *length = (size_t)(end - text);
    if (is_valid)
        return text;
    free(text);
    return NULL;
}

static char *read_text(const char *path)
{
    size_t length = 0;
    char *text = read_bytes(path, &length);

    if (!text)
        return NULL;
    if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0) {
        char *bytes = text;

        text = from_utf16(bytes, &length);
        free(bytes);
    }
    if (text && strlen(text) == length)
        return text;
    warnx("cannot read the rules in %s: it is not text in UTF-8, or in UTF-16 with a "
          "byte-order mark",
          path);
    free(text);
    return NULL;
}

/* Files that were joined have a byte-order mark at the start of any line. */
static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    return text + strspn(text, " \t\f\v");
}

/* LeakSanitizer's patterns match any part of a name, unless ^ or $ ties them to an end. */
static char *whole_name_pattern(const char *part)
{
    bool at_start = *part == '^';
    size_t length = strlen(part + at_start);
    bool at_end = length && part[at_start + length - 1] == '$';

    return text_printf("%s%.*s%s", at_start ? "" : "*", (int)(length - at_end), part + at_start,
                       at_end ? "" : "*");
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_rule(suppressions *list, char *line, unsigned number)
{
    size_t name_length = strcspn(line, ": \t");
    char *pattern = trim(line + name_length);
    bool has_colon = *pattern == ':';

    pattern = trim(pattern + has_colon);
    if (name_length == strlen("version") && strncasecmp(line, "version", name_length) == 0)
        return strcmp(pattern, FORMAT_VERSION) == 0
                   ? NULL
                   : "this Tinge reads only version " FORMAT_VERSION;
    for (size_t i = 0; has_colon && i < sizeof kinds / sizeof *kinds; i++) {
        unsigned fields = kinds[i].fields;

        if (name_length != strlen(kinds[i].name) ||
            strncasecmp(line, kinds[i].name, name_length) != 0)
            continue;
        if (!*pattern)
            return "expected a pattern after the colon";
        ARRAY_APPEND(list->rules, list->count,
                     (suppression){ .text = text_printf("%s", line),
                                    .pattern = fields == ANY_FIELD ? whole_name_pattern(pattern)
                                                                   : text_printf("%s", pattern),
                                    .fields = fields,
                                    .line = number });
        return NULL;
    }
    return "expected function:, file:, module: or leak: and then a pattern";
}

/* A # inside a word is part of a name, as in C++'s {lambda()#1}. */
static char *without_comment(char *line)
{
    line = trim(line);
    for (char *at = line; (at = strchr(at, '#')); at++) {
        if (at == line || isspace((unsigned char)at[-1])) {
            *at = '\0';
            break;
        }
    }
    return trim(line);
}

bool suppressions_add(char *text, const char *source, suppressions *list)
{
    unsigned bad_lines = 0, number = 0;

    for (char *next = text; *next && bad_lines < MOST_BAD_LINES;) {
        char *line = next, *end = line + strcspn(line, "\r\n");

        next = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        line = without_comment(line);
        number++;

        const char *problem = *line ? add_rule(list, line, number) : NULL;
        if (problem) {
            warnx("%s:%u: '%.80s' is not valid: %s", source, number, line, problem);
            bad_lines++;
        }
    }
    return bad_lines == 0;
}

bool suppressions_read(const char *path, suppressions *list)
{
    char *text = read_text(path);

    *list = (suppressions){ 0 };

    bool is_good = text && suppressions_add(text, path, list);
    free(text);
    return is_good;
}

void suppressions_free(suppressions *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->rules[i].text);
        free(list->rules[i].pattern);
    }
    free(list->rules);
    *list = (suppressions){ 0 };
}

/* Only * is special, since C++ names are full of what fnmatch would take for a pattern. */
static bool matches(const char *pattern, const char *text)
{
    const char *after_star = NULL, *star_end = NULL;

    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++star_end;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

/* The whole path, or what follows any slash. */
static bool matches_path(const char *pattern, const char *path)
{
    while (path && !matches(pattern, path)) {
        path = strchr(path, '/');
        path = path ? path + 1 : NULL;
    }
    return path != NULL;
}

/* A C++ name, with or without its parameters. */
static bool matches_function(const char *pattern, const char *function)
{
    bool found = matches(pattern, function);

    for (const char *at = function; !found && (at = strchr(at, '(')); at++) {
        char *bare = text_printf("%.*s", (int)(at - function), function);

        found = matches(pattern, bare);
        free(bare);
    }
    return found;
}

static bool matches_frame(const suppression *rule, const source_frame *frame)
{
    /* A rule such as function:*alloc* is meant for the program's own wrappers. */
    if (frame->is_allocator && rule->fields != ANY_FIELD && strchr(rule->pattern, '*'))
        return false;
    return (rule->fields & FUNCTION && frame->function &&
            matches_function(rule->pattern, frame->function)) ||
           (rule->fields & SOURCE_FILE && matches_path(rule->pattern, frame->file)) ||
           (rule->fields & MODULE && matches_path(rule->pattern, frame->module));
}

suppression *suppressions_match(const suppressions *list, const source_stack *stack)
{
    for (size_t i = 0; i < list->count; i++)
        for (size_t k = 0; k < stack->count; k++)
            if (matches_frame(&list->rules[i], &stack->frames[k]))
                return &list->rules[i];
    return NULL;
}
