#include "unaided/origins/verdicts.h"

#include "base/log.h"
#include "base/sys.h"
#include "os/memory.h"
#include "settings/settings.h"
#include "unaided/origins/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define FRAMES_A_WRITE 256

typedef struct site_list {
    uint32_t *numbers;
    size_t count;
} site_list;

static bool send_frames(void *context)
{
    const site_list *list = context;
    tinge_found_frame frames[FRAMES_A_WRITE];

    for (size_t first = 0; first < list->count; first += FRAMES_A_WRITE) {
        size_t count = tinge_min(list->count - first, FRAMES_A_WRITE);

        for (size_t i = 0; i < count; i++) {
            const tinge_site *site = tinge_site_get(list->numbers[first + i]);
            frames[i] = (tinge_found_frame){ site->module, site->offset };
        }
        if (!tinge_helper_send(frames, count * sizeof *frames))
            return false;
    }
    return true;
}

/* A report says for itself if its suppressions cannot be applied. */
static int ask(tinge_rule_set rules, site_list *list, uint8_t *answers)
{
    static _Atomic bool has_warned; /* it orders nothing */
    int status = tinge_helper_run(&(tinge_helper_job){ .task = TINGE_TASK_MATCH,
                                                       .rules = rules,
                                                       .send_items = send_frames,
                                                       .context = list,
                                                       .answers = answers,
                                                       .answer_count = list->count });

    if (status != TINGE_REPORTER_CLEAN && status != TINGE_REPORTER_BAD_RULES &&
        rules == TINGE_RULES_COLLECT_ONLY && !atomic_exchange(&has_warned, true))
        tinge_warn("the leaks that %s names may not be collected: %s %s",
                   tinge_helper_rules_path(rules), tinge_helper_path(),
                   status == TINGE_HELPER_COULD_NOT_RUN ? "could not be run" : "failed");
    return status;
}

bool tinge_verdicts_prepare(void)
{
    const char *path = tinge_helper_rules_path(TINGE_RULES_COLLECT_ONLY);

    if (!*path)
        return true;
    /* For the programs that this one starts in other directories. */
    if (*tinge_config.collect_only_path != '/')
        setenv("TINGE_COLLECT_ONLY", path, 1);

    /* One that is started as another user runs all the same, and keeps its leaks. */
    bool is_forbidden = TINGE_SYS(SYS_faccessat, AT_FDCWD, path, R_OK) == -EACCES;
    return ask(TINGE_RULES_COLLECT_ONLY, &(site_list){ 0 }, NULL) != TINGE_REPORTER_BAD_RULES ||
           is_forbidden;
}

static bool is_new(tinge_site *site, tinge_rule_set rules)
{
    return atomic_load_explicit(&site->is_described, memory_order_acquire) && !site->is_own &&
           atomic_load_explicit(&site->verdicts[rules], memory_order_relaxed) == TINGE_UNJUDGED;
}

bool tinge_verdicts_update(tinge_rule_set rules)
{
    if (!tinge_helper_has_rules(rules))
        return false;

    uint32_t most = tinge_site_count();
    size_t bytes = most * (sizeof(uint32_t) + 1);
    site_list list = { tinge_meta_map(bytes), 0 };
    if (!list.numbers)
        return false;

    uint8_t *answers = (uint8_t *)(list.numbers + most);
    bool any_matches = false;
    for (uint32_t number = 1; number <= most; number++)
        if (is_new(tinge_site_get(number), rules))
            list.numbers[list.count++] = number;
    if (list.count && ask(rules, &list, answers) == TINGE_REPORTER_CLEAN) {
        for (size_t i = 0; i < list.count; i++) {
            atomic_store_explicit(&tinge_site_get(list.numbers[i])->verdicts[rules],
                                  answers[i] ? TINGE_MATCH : TINGE_NO_MATCH, memory_order_relaxed);
            any_matches |= answers[i] != 0;
        }
    }
    tinge_meta_unmap(list.numbers, bytes);
    return any_matches;
}
