/* flags.c: reads a command line against tables of flags. */
#include "common/flags.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/parse.h"
#include "common/units.h"
#include "os/machine.h"

#define TABLE_COUNT (sizeof(((command_line *)0)->tables) / sizeof(const flag *))
#define HELP_COLUMN 28

static _Noreturn void point_to_help(const command_line *line)
{
    fprintf(stderr, "\nTry '%s --help'.\n", line->command);
    exit(EXIT_USAGE);
}

void flags_fail(const command_line *line, const char *format, ...)
{
    va_list arguments;

    fprintf(stderr, "%s: ", line->command);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    point_to_help(line);
}

static void print_bounds(FILE *out, const flag *f)
{
    if (f->bytes && f->most > 0)
        fprintf(out, " from %s to %s", format_bytes(f->least).text, format_bytes(f->most).text);
    else if (f->bytes && f->least > 0)
        fprintf(out, " of at least %s", format_bytes(f->least).text);
    else if (f->most > 0)
        fprintf(out, " from %.15g to %.15g", f->least, f->most);
    else if (f->least > 0)
        fprintf(out, " of at least %.15g", f->least);
}

static void print_accepted(FILE *out, const flag *f)
{
    if (f->on) {
        fputs("no value, or on or off", out);
    } else if (f->text) {
        fputs(f->placeholder, out);
    } else if (f->choice) {
        for (size_t i = 0; f->choices[i]; i++)
            fprintf(out, "%s%s", i == 0 ? "" : f->choices[i + 1] ? ", " : " or ", f->choices[i]);
    } else {
        fputs(f->count     ? "a whole number"
              : f->bytes   ? "a size (such as 512M or 0.5G)"
              : f->seconds ? "seconds (such as 90 or 1.5m)"
                           : "a number",
              out);
        print_bounds(out, f);
    }
}

static _Noreturn void refuse(const command_line *line, const flag *f, const char *value)
{
    if (value)
        fprintf(stderr, "%s: %s cannot be '%s'; it accepts ", line->command, f->name, value);
    else
        fprintf(stderr, "%s: %s needs a value; it accepts ", line->command, f->name);
    print_accepted(stderr, f);
    point_to_help(line);
}

static bool in_bounds(const flag *f, double value)
{
    return isfinite(value) && value >= f->least && (f->most == 0 || value <= f->most);
}

static bool parse_number(const char *text, double *number)
{
    char *rest;

    *number = strtod(text, &rest);
    return rest != text && !*rest;
}

static bool parse_seconds(const char *text, double *seconds)
{
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {
        { "", 1 }, { "s", 1 }, { "ms", 1e-3 }, { "m", 60 }, { "min", 60 }, { "h", 3600 }
    };
    char *rest;
    double number = strtod(text, &rest);

    if (rest == text)
        return false;
    rest += strspn(rest, " ");
    for (size_t i = 0; i < sizeof(units) / sizeof(units[0]); i++) {
        if (strcasecmp(rest, units[i].suffix) == 0) {
            *seconds = number * units[i].seconds;
            return true;
        }
    }
    return false;
}

static bool parse_choice(const char *text, const char *const *choices, int *choice)
{
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *choice = i;
            return true;
        }
    }
    return false;
}

static bool store(const flag *f, const char *value)
{
    if (f->on)
        return tinge_parse_switch(value, f->on);
    if (f->count)
        return tinge_parse_count(value, f->count) && in_bounds(f, (double)*f->count);
    if (f->bytes)
        return tinge_parse_size(value, tinge_machine_memory_bytes, f->bytes) &&
               in_bounds(f, (double)*f->bytes);
    if (f->number)
        return parse_number(value, f->number) && in_bounds(f, *f->number);
    if (f->seconds)
        return parse_seconds(value, f->seconds) && in_bounds(f, *f->seconds);
    if (f->choice)
        return parse_choice(value, f->choices, f->choice);
    *f->text = value;
    return *value != '\0';
}

static void print_flag_help(const char *name, const char *placeholder, const char *help)
{
    int width = printf("  %s %s", name, placeholder ? placeholder : "");

    printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", help);
}

static _Noreturn void print_help(const command_line *line)
{
    printf("Usage: %s %s\n\n%s\n\nOptions:\n", line->command, line->synopsis, line->description);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        for (const flag *f = line->tables[i]; f && f->name; f++)
            print_flag_help(f->name, f->placeholder, f->help);
    }
    print_flag_help("--help", NULL, "show this help");
    if (line->print_more_help)
        line->print_more_help(stdout);
    exit(EXIT_SUCCESS);
}

static const flag *find(const command_line *line, const char *name, size_t length)
{
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        for (const flag *f = line->tables[i]; f && f->name; f++) {
            if (strlen(f->name) == length && memcmp(f->name, name, length) == 0)
                return f;
        }
    }
    fprintf(stderr, "%s: unknown option '%.*s'; it accepts", line->command, (int)length, name);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        for (const flag *f = line->tables[i]; f && f->name; f++)
            fprintf(stderr, " %s", f->name);
    }
    fputs(" --help", stderr);
    point_to_help(line);
}

/* `next` is the following argument, or NULL. Returns whether it was taken as the value. */
static bool parse_flag(const command_line *line, const char *argument, const char *next)
{
    if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
        print_help(line);

    size_t length = strcspn(argument, "=");
    const flag *f = find(line, argument, length);
    bool takes_next = !argument[length] && !f->on;
    const char *value = argument[length] ? argument + length + 1 : f->on ? "on" : next;

    if (takes_next && (!next || strncmp(next, "--", 2) == 0))
        refuse(line, f, NULL);
    if (!store(f, value))
        refuse(line, f, value);
    if (f->given)
        *f->given = true;
    return takes_next;
}

int flags_parse(const command_line *line, int argc, char **argv)
{
    bool flags_ended = false;
    int operands = 0;

    for (int i = 1; i < argc; i++) {
        if (flags_ended || argv[i][0] != '-' || argv[i][1] == '\0') {
            argv[operands++] = argv[i];
            flags_ended |= line->operand_ends_flags;
        } else if (strcmp(argv[i], "--") == 0) {
            flags_ended = true;
        } else if (parse_flag(line, argv[i], i + 1 < argc ? argv[i + 1] : NULL)) {
            i++;
        }
    }
    argv[operands] = NULL;
    return operands;
}
