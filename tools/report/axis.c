#include "report/axis.h"

#include <math.h>
#include <string.h>

#define MICRO "\u00b5"
#define TIMES "\u00d7"
#define DASH "\u2013"
#define WANTED_STEPS 6

short_text quantity(unit u, double value)
{
    if (!isfinite(value))
        return short_printf(DASH);
    if (u == UNIT_SHARE)
        return short_printf("%.1f%%", floor(1000 * value + 1e-6) / 10);
    if (u == UNIT_FACTOR)
        return short_printf("%.3g" TIMES, value);
    if (u != UNIT_TIME)
        return u == UNIT_BYTES ? format_bytes(value) : format_count(value);

    short_text time = format_duration(value);
    const char *micro = strstr(time.text, "us");
    return micro ? short_printf("%.*s" MICRO "s", (int)(micro - time.text), time.text) : time;
}

/* The largest of a unit's multiples that is no more than `value`. */
static double multiple_for(unit u, double value, const char **name)
{
    static const char *const names[][4] = {
        [UNIT_TIME] = { " ns", " " MICRO "s", " ms", " s" },
        [UNIT_BYTES] = { " B", " KiB", " MiB", " GiB" },
        [UNIT_COUNT] = { "", " k", " M", " G" },
    };
    double step = u == UNIT_BYTES ? 1024 : 1000, multiple = 1;
    size_t power = 0;

    if (u == UNIT_SHARE || u == UNIT_FACTOR) {
        *name = u == UNIT_SHARE ? "%" : TIMES;
        return u == UNIT_SHARE ? 0.01 : 1;
    }
    for (; power < 3 && value >= multiple * step * 0.9999; power++)
        multiple *= step;
    *name = names[u][power];
    return multiple;
}

/* In the multiple that suits `scale`. */
static void add_tick_in(axis *a, unit u, double value, double scale)
{
    const char *name;
    double multiple = multiple_for(u, scale, &name);

    if (a->tick_count == MOST_TICKS)
        return;
    a->ticks[a->tick_count].value = value;
    a->ticks[a->tick_count++].label =
        value == 0 ? short_printf("0") : short_printf("%.7g%s", value / multiple, name);
}

void axis_add_tick(axis *a, unit u, double value)
{
    add_tick_in(a, u, value, value);
}

/* 1, 2 or 5 times a power of ten, of the multiple that suits `most`. */
static double round_step(unit u, double range, double most)
{
    const char *name;
    double multiple = multiple_for(u, most, &name), rough = range / multiple / WANTED_STEPS;
    double power = pow(10, floor(log10(rough))), digit = rough / power;

    return multiple * power * (digit <= 1.001 ? 1 : digit <= 2.001 ? 2 : digit <= 5.001 ? 5 : 10);
}

static void add_even_ticks(axis *a, unit u, double step, double scale)
{
    double first = ceil(a->least / step);

    for (int i = 0; i < MOST_TICKS && (first + i) * step <= a->most + step / 1000; i++)
        add_tick_in(a, u, (first + i) * step, scale);
}

axis axis_between(const char *title, unit u, double least, double most)
{
    axis a = { .title = title, .least = least, .most = fmax(most, least + 1) };

    add_even_ticks(&a, u, round_step(u, a.most - least, a.most), a.most);
    return a;
}

axis axis_from_zero(const char *title, unit u, double most)
{
    most = fmax(most, 1);

    double step = round_step(u, most, most);
    axis a = { .title = title, .most = ceil(most / step - 1e-9) * step };

    add_even_ticks(&a, u, step, most);
    return a;
}

axis axis_logarithmic(const char *title, unit u, double least, double most)
{
    int high = (int)ceil(log10(fmin(fmax(most, 10), 1e30)));
    int low = (int)fmin(floor(log10(fmax(least, 1))), high - 1);
    int stride = (high - low) / MOST_TICKS + 1;
    axis a = { .title = title, .least = pow(10, low), .most = pow(10, high), .logarithmic = true };

    for (int power = low; power <= high; power += stride)
        axis_add_tick(&a, u, pow(10, power));
    return a;
}

double nines_of(double fraction)
{
    return -log10(1 - fraction);
}

axis axis_of_percentiles(int nines)
{
    axis a = { .title = "percentile", .least = nines_of(0.5), .most = nines + 1 };

    for (int i = 0; i <= nines + 1 && i < MOST_TICKS; i++) {
        a.ticks[i].value = i ? i : a.least;
        a.ticks[i].label =
            i > nines ? short_printf("max") : short_printf("%g", i ? 100 - pow(10, 2 - i) : 50);
        a.tick_count++;
    }
    return a;
}

double axis_place(const axis *a, double value)
{
    value = fmin(fmax(value, a->least), a->most);
    if (a->most <= a->least)
        return 0;
    if (a->logarithmic)
        return log(value / a->least) / log(a->most / a->least);
    return (value - a->least) / (a->most - a->least);
}
