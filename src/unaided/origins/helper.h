/* helper.h: running tinge-leak-report, which names frames with libdw and applies rules to them.
 * Nothing here calls malloc, and threads may run it at the same time. */
#ifndef TINGE_UNAIDED_ORIGINS_HELPER_H
#define TINGE_UNAIDED_ORIGINS_HELPER_H

#include "unaided/origins/sites.h"

#include <stddef.h>

#define TINGE_HELPER_COULD_NOT_RUN 127

/* Copies the paths from the settings, since a program may overwrite its environment or change its
 * directory. False if memory is short or one is too long. */
bool tinge_helper_init(void);

const char *tinge_helper_path(void);

/* Empty if there is no such file. */
const char *tinge_helper_rules_path(tinge_rule_set rules);

/* Suppressions beside those in the file. The text must last. */
void tinge_helper_set_own_suppressions(const char *text);

/* A file that stands for stderr, and is appended to, or NULL. The path is absolute, and must last.
 */
void tinge_helper_set_error_file(const char *path);

bool tinge_helper_has_rules(tinge_rule_set rules);

typedef struct tinge_helper_job {
    tinge_helper_task task;
    tinge_rule_set rules;
    tinge_occasion occasion;
    bool wants_empty_report;
    /* Calls tinge_helper_send() for each item, in a process that has the caller's memory and
     * thread-local storage. False if that fails. */
    bool (*send_items)(void *context);
    void *context;
    uint8_t *answers; /* as many are filled in as `answer_count` says */
    size_t answer_count;
} tinge_helper_job;

bool tinge_helper_send(const void *bytes, size_t length);

/* Waits for it, and returns its status. It keeps errno. */
int tinge_helper_run(const tinge_helper_job *job);

#endif
