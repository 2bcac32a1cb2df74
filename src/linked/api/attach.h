/* attach.h: threads joining heaps, and ending while they are attached. */
#ifndef TINGE_LINKED_API_ATTACH_H
#define TINGE_LINKED_API_ATTACH_H

#include <stdbool.h>

/* Has the calling thread give up its handles when it ends. False if out of memory. */
bool tinge_watch_thread_end(void);

#endif
