/* kernel_words.h: the words that the kernel keeps for the process, as /proc shows them. The answers
 * are whole only while the program is stopped. Nothing here calls malloc. */
#ifndef TINGE_OS_KERNEL_WORDS_H
#define TINGE_OS_KERNEL_WORDS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef void tinge_word_fn(uintptr_t word, void *context);

/* These two return false if some may have been left out. */

/* The data of each registration with an epoll that is among a thread's descriptors. */
bool tinge_each_epoll_word(pid_t thread, tinge_word_fn *visit, void *context);

/* The value of each POSIX timer. */
bool tinge_each_timer_word(tinge_word_fn *visit, void *context);

/* The signals that wait for a thread or its process; all, if that is not known. */
uint64_t tinge_pending_signals(pid_t thread);

/* Whether an io_uring may be among a thread's descriptors. */
bool tinge_may_have_ring(pid_t thread);

/* Whether two threads are known to have the same descriptors. */
bool tinge_share_descriptors(pid_t one, pid_t other);

#endif
