/* units.c: quantities to three significant digits, in the unit that suits them. */
#include "common/units.h"

#include <stdarg.h>
#include <stdio.h>

short_text short_printf(const char *format, ...)
{
    short_text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

/* `units` ends with NULL, and each is `step` times the one before. The first is never divided. */
static short_text format_scaled(double value, double step, const char *const *units)
{
    size_t unit = 0;

    for (; value >= step - 0.5 && units[unit + 1]; unit++)
        value /= step;

    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return short_printf("%.*f%s", decimals, value, units[unit]);
}

short_text format_bytes(double bytes)
{
    static const char *const units[] = { " B", " KiB", " MiB", " GiB", " TiB", NULL };
    return format_scaled(bytes, 1024, units);
}

short_text format_duration(double time_ns)
{
    static const char *const units[] = { " ns", " us", " ms", " s", NULL };
    return time_ns == 0 ? short_printf("0") : format_scaled(time_ns, 1000, units);
}

short_text format_count(double count)
{
    static const char *const units[] = { "", " k", " M", " G", NULL };
    return format_scaled(count, 1000, units);
}
