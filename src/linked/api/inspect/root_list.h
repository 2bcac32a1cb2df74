/* root_list.h: every root of a heap that is being held still, and the object that each holds. */
#ifndef TINGE_LINKED_API_INSPECT_ROOT_LIST_H
#define TINGE_LINKED_API_INSPECT_ROOT_LIST_H

#include "linked/api/inspect/stopped.h"
#include "linked/threads/mutator.h"

typedef struct tinge_listed_root {
    tinge_addr word;   /* where it points, which may be inside its object */
    tinge_addr object; /* 0 if there is none there */
    tinge_root_kind kind;
    const void *address;
    const tinge_context *owner; /* NULL for a global root or a pin */
    const void *holder;         /* its tinge_frame or tinge_range, or NULL */
    size_t index;               /* of a frame's variable, or among the words of a range */
    size_t order;
} tinge_listed_root;

/* Zero is an empty list. */
typedef struct tinge_root_list {
    tinge_listed_root *roots;
    size_t count;
    size_t capacity;
    bool failed;
} tinge_root_list;

/* Lists them by kind, with those of one owner and holder together, and leaves out the variable at
 * `ignored`. False if out of memory. Either way the caller frees `roots`. */
bool tinge_root_list_fill(tinge_root_list *list, const void *ignored);

/* The kernel's id of the thread that runs on a context or owns it; 0 for a parked fiber. */
int tinge_context_thread_id(const tinge_context *context);

#endif
