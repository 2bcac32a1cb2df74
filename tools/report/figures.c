#include "report/figures.h"

#include <math.h>
#include <string.h>

#include "bench/driver/trial.h"
#include "common/array.h"

/* Beyond any real figure. Arithmetic on anything less stays finite. */
#define MOST_FIGURE 1e24

trial_list trials_led_by(trial_list all, size_t index, trial_match *match)
{
    trial_list group = { NULL, 0 };

    for (size_t i = 0; i < index; i++) {
        if (match(&all.at[i], &all.at[index]))
            return group;
    }
    group.at = array_zeroed(all.count - index, sizeof(*group.at));
    for (size_t i = index; i < all.count; i++) {
        if (match(&all.at[i], &all.at[index]))
            group.at[group.count++] = all.at[i];
    }
    return group;
}

double number_at(const json_t *root, const char *path)
{
    const json_t *member = json_at(root, path);
    double number = json_number_value(member);

    return json_is_number(member) && number >= 0 && number < MOST_FIGURE ? number : NAN;
}

const char *text_at(const json_t *root, const char *path)
{
    return json_string_value(json_at(root, path));
}

double trial_median(const recorded_trial *t, const char *path)
{
    return number_at(json_object_get(t->result, "median"), path);
}

const char *trial_peer(const recorded_trial *t)
{
    return text_at(t->result, "peer");
}

pen trial_pen(const recorded_trial *t)
{
    static const struct {
        const char *peer;
        pen pen;
    } pens[] = {
        { "tinge", { BLUE, BOLD } },
        { "tinge-plain", { BLUE, DASHED } },
        { "tinge-fixed", { SKY, SOLID } },
        { "tinge-1gen", { BLUE, DOTTED } },
        { "tinge-unthreaded", { SKY, BOLD } },
        { "tinge-malloc", { SKY, DASHED } },
        { "tinge-libgc", { SKY, DOTTED } },
        { "boehm", { ORANGE, DASHED } },
        { "boehm-tuned", { ORANGE, SOLID } },
        { "glibc", { GREY, DASHED } },
        { "mimalloc", { GREY, DOTTED } },
        { "zgc-17", { PURPLE, DASHED } },
        { "zgc-25", { PURPLE, SOLID } },
        { "g1", { RED, SOLID } },
        { "go", { GREEN, SOLID } },
    };
    const char *name = trial_peer(t);
    unsigned sum = 0;

    for (size_t i = 0; i < sizeof(pens) / sizeof(pens[0]); i++) {
        if (strcmp(name, pens[i].peer) == 0)
            return pens[i].pen;
    }
    for (; *name; name++)
        sum += (unsigned char)*name;
    return (pen){ INK, (stroke)(sum % BOLD) };
}

void trial_cell(FILE *out, const recorded_trial *t, const figure *f)
{
    short_text least = quantity(f->unit, number_at(json_object_get(t->result, "min"), f->path));
    short_text most = quantity(f->unit, number_at(json_object_get(t->result, "max"), f->path));

    fprintf(out, "<td>%s", quantity(f->unit, trial_median(t, f->path)).text);
    if (strcmp(least.text, most.text) != 0) {
        char *least_unit = strchr(least.text, ' ');

        if (least_unit && strcmp(least_unit, strchrnul(most.text, ' ')) == 0)
            *least_unit = '\0';
        fprintf(out, "<small>%s&ndash;%s</small>", least.text, most.text);
    }
    fputs("</td>", out);
}

bool trials_have(trial_list trials, const char *path)
{
    for (size_t i = 0; i < trials.count; i++) {
        if (!isnan(trial_median(&trials.at[i], path)))
            return true;
    }
    return false;
}
