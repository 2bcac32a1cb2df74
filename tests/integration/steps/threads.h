/* threads.h: counting the process's threads. It needs no test framework. */
#ifndef TINGE_TESTS_STEPS_THREADS_H
#define TINGE_TESTS_STEPS_THREADS_H

#include <dirent.h>
#include <stdlib.h>

/* A test runner or a sanitizer may have some, so compare with an earlier count. */
static inline size_t thread_count(void)
{
    DIR *tasks = opendir("/proc/self/task");
    size_t count = 0;

    if (!tasks)
        abort();
    for (const struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

#endif
