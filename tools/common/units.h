/* units.h: quantities as people read them. Use a result within the expression that made it:
 *
 *     printf("%s\n", format_bytes(size).text); */
#ifndef TINGE_TOOLS_UNITS_H
#define TINGE_TOOLS_UNITS_H

typedef struct short_text {
    char text[48];
} short_text;

short_text short_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

short_text format_bytes(double bytes);      /* "373 MiB" */
short_text format_duration(double time_ns); /* "51.2 us", "1.40 ms", "6.60 s" */
short_text format_count(double count);      /* "812", "25.0 k", "134 M" */

#endif
