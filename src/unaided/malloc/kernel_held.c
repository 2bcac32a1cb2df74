#include "unaided/malloc/kernel_held.h"

#include "os/kernel_words.h"
#include "unaided/malloc/lent.h"
#include "unaided/suspend.h"

typedef struct inquiry {
    tinge_scanner *scanner;
    bool is_answered;
    pid_t last_asked;
} inquiry;

static void keep_word(uintptr_t word, void *scanner)
{
    tinge_scan_word(scanner, word);
}

static bool keep_block(tinge_block_id block, void *scanner)
{
    tinge_scan_word(scanner, tinge_block_start(block));
    return true;
}

static bool keep_if_flagged(tinge_block_id block, void *scanner)
{
    return tinge_block_has_flag(block, TINGE_BLOCK_KEPT) && keep_block(block, scanner);
}

static bool look_for_unmarked(tinge_block_id block, void *found)
{
    *(bool *)found |= !tinge_block_is_marked(block);
    return true;
}

static bool is_marked(tinge_block_id block, void *unused)
{
    (void)unused;
    return tinge_block_is_marked(block);
}

static void ask_about_epolls(const tinge_stopped_thread *thread, void *context)
{
    inquiry *asked = context;

    if (!asked->is_answered ||
        (asked->last_asked && tinge_share_descriptors(asked->last_asked, thread->id)))
        return;
    asked->is_answered = tinge_each_epoll_word(thread->id, keep_word, asked->scanner);
    asked->last_asked = thread->id;
}

/* Nothing shows the value of a signal that is queued. */
static void ask_about_signals(const tinge_stopped_thread *thread, void *context)
{
    inquiry *asked = context;

    if (asked->is_answered && (tinge_pending_signals(thread->id) & tinge_lent_signals()))
        asked->is_answered = false;
}

static void settle_with(tinge_borrower borrower, tinge_scanner *scanner)
{
    inquiry asked = { scanner, true, 0 };
    bool any_is_unmarked = false;

    tinge_lent_sift(borrower, look_for_unmarked, &any_is_unmarked);
    if (!any_is_unmarked)
        return;
    if (borrower == TINGE_LENT_TO_EPOLL) {
        tinge_suspend_each(ask_about_epolls, &asked);
    } else {
        asked.is_answered = tinge_each_timer_word(keep_word, scanner);
        tinge_suspend_each(ask_about_signals, &asked);
    }
    tinge_lent_sift(borrower, asked.is_answered ? is_marked : keep_block, scanner);
}

void tinge_kernel_held_scan(tinge_scanner *scanner)
{
    tinge_lent_sift(TINGE_LENT_FOR_GOOD, keep_if_flagged, scanner);
    settle_with(TINGE_LENT_TO_EPOLL, scanner);
    settle_with(TINGE_LENT_TO_SIGNALS, scanner);
}

static void look_for_ring(const tinge_stopped_thread *thread, void *found)
{
    *(bool *)found = *(bool *)found || thread->rings == TINGE_RINGS_REGISTERED ||
                     (thread->rings == TINGE_RINGS_USED && tinge_may_have_ring(thread->id));
}

bool tinge_threads_may_have_ring(void)
{
    bool found = false;

    tinge_suspend_each(look_for_ring, &found);
    return found;
}
