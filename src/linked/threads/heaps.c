#include "linked/threads/heaps.h"

#include "base/sanitizer.h"
#include "base/sys.h"
#include "os/memory.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
extern __attribute__((visibility("hidden"))) char __start_tinge_of_heap[], __stop_tinge_of_heap[];
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

TINGE_OF_HEAP tinge_heap tinge_this_;
TINGE_OF_PROCESS tinge_lock tinge_process_lock;
_Thread_local tinge_mutator *tinge_self __attribute__((tls_model("initial-exec")));

TINGE_OF_PROCESS tinge_heap *tinge_first_heap;

TINGE_OF_PROCESS static struct {
    _Atomic size_t count; /* sequentially consistent */
    tinge_event let_go;
} heaps;

static size_t section_bytes(void)
{
    return (uintptr_t)__stop_tinge_of_heap - (uintptr_t)__start_tinge_of_heap;
}

/* The variables keep their places within a page, and so their alignment. Most are never touched. */
static size_t lead_bytes(void)
{
    return (uintptr_t)__start_tinge_of_heap % tinge_kernel_page_bytes();
}

tinge_heap *tinge_heap_allocate(void)
{
    size_t bytes = lead_bytes() + section_bytes();
    long block = tinge_sys_map(0, bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (block < 0)
        return NULL;

    tinge_sys_advise((uintptr_t)block, bytes, MADV_NOHUGEPAGE);
    tinge_sanitizer_add_roots((void *)block, bytes);

    tinge_heap *heap = (tinge_heap *)((uintptr_t)block + lead_bytes() +
                                      ((uintptr_t)&tinge_this_ - (uintptr_t)__start_tinge_of_heap));
    heap->block = (void *)block;
    return heap;
}

/* What is given back of the section reads as it does in the file, which is as zero. */
void tinge_heap_free(tinge_heap *heap)
{
    size_t bytes = lead_bytes() + section_bytes();

    if (heap->block) {
        tinge_sanitizer_remove_roots(heap->block, bytes);
        tinge_sys_unmap((uintptr_t)heap->block, bytes);
    } else {
        tinge_meta_release(__start_tinge_of_heap, section_bytes());
    }
}

void tinge_heaps_add(tinge_heap *heap)
{
    tinge_lock_acquire(&tinge_process_lock);
    heap->next = tinge_first_heap;
    heap->link = &tinge_first_heap;
    if (heap->next)
        heap->next->link = &heap->next;
    __atomic_store_n(&tinge_first_heap, heap, __ATOMIC_RELEASE); /* PROCESS-LISTS */
    heaps.count++;
    atomic_store_explicit(&heap->is_running, true, memory_order_release);
    tinge_lock_release(&tinge_process_lock);
}

void tinge_heaps_remove(tinge_heap *heap)
{
    tinge_lock_acquire(&tinge_process_lock);
    heap->is_ending = true;
    while (heap->holds) {
        uint32_t seen = tinge_event_read(&heaps.let_go);

        tinge_lock_release(&tinge_process_lock);
        tinge_event_wait(&heaps.let_go, seen, TINGE_FOREVER);
        tinge_lock_acquire(&tinge_process_lock);
    }
    *heap->link = heap->next;
    if (heap->next)
        heap->next->link = heap->link;
    heaps.count--;
    tinge_lock_release(&tinge_process_lock);
}

bool tinge_heaps_exist(void)
{
    return heaps.count != 0;
}

void tinge_heap_hold(tinge_heap *heap)
{
    heap->holds++;
}

void tinge_heap_let_go(tinge_heap *heap)
{
    tinge_lock_acquire(&tinge_process_lock);
    if (--heap->holds == 0 && heap->is_ending)
        tinge_event_signal(&heaps.let_go);
    tinge_lock_release(&tinge_process_lock);
}

tinge_heap *tinge_heaps_next(tinge_heap *after)
{
    tinge_lock_acquire(&tinge_process_lock);
    tinge_heap *heap = after ? after->next : tinge_first_heap;

    while (heap && heap->is_ending)
        heap = heap->next;
    if (heap)
        tinge_heap_hold(heap);
    tinge_lock_release(&tinge_process_lock);
    if (after)
        tinge_heap_let_go(after);
    return heap;
}

void tinge_heaps_after_fork(void)
{
    tinge_process_lock = (tinge_lock){ 0 };
    heaps.let_go = (tinge_event){ 0 };
    heaps.count = 0;
    for (tinge_heap **link = &tinge_first_heap, *heap; (heap = *link); link = &heap->next) {
        heaps.count++;
        heap->link = link;
        heap->is_running = true;
        heap->holds = 0;
        heap->is_ending = false;
    }
}
