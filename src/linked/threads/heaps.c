#include "linked/threads/heaps.h"

#include "arch.h"

#include <stdlib.h>
#include <string.h>

/* No variable asks for more. */
#define ALIGNMENT TINGE_CACHE_LINE_BYTES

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

/* From malloc, so that a leak checker follows what the heap has from there. */
tinge_heap *tinge_heap_allocate(void)
{
    char *block = calloc(1, section_bytes() + ALIGNMENT);
    if (!block)
        return NULL;

    uintptr_t section = (uintptr_t)__start_tinge_of_heap;
    char *start = block + (section - (uintptr_t)block) % ALIGNMENT;
    tinge_heap *heap = (tinge_heap *)(void *)(start + ((uintptr_t)&tinge_this_ - section));

    heap->block = block;
    return heap;
}

void tinge_heap_free(tinge_heap *heap)
{
    if (heap->block)
        free(heap->block);
    else
        explicit_bzero(__start_tinge_of_heap, section_bytes());
}

void tinge_heaps_add(tinge_heap *heap)
{
    tinge_lock_acquire(&tinge_process_lock);
    heap->next = tinge_first_heap;
    heap->link = &tinge_first_heap;
    if (heap->next)
        heap->next->link = &heap->next;
    tinge_first_heap = heap;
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
    for (tinge_heap *heap = tinge_first_heap; heap; heap = heap->next) {
        heap->holds = 0;
        heap->is_ending = false;
    }
}
