/* plugin.c: a library that the tests load and unload. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

void **plugin_variable(void);
void **plugin_thread_variable(void);
void *plugin_exchange(void *theirs);
int plugin_watch(void *value);
int plugin_nap(void);

static void *variable[20000];
static _Thread_local void *thread_variable[1000];

__attribute__((constructor)) static void allocate_while_loading(void)
{
    for (size_t i = 0; i < sizeof variable / sizeof *variable; i += 500)
        variable[i] = malloc(1000);
}

void **plugin_variable(void)
{
    return &variable[1];
}

void **plugin_thread_variable(void)
{
    return &thread_variable[1];
}

/* Frees a block of the caller's and one of the C library's, and returns one of its own. */
void *plugin_exchange(void *theirs)
{
    free(theirs);
    free(strdup("text"));
    return malloc(100);
}

int plugin_watch(void *value)
{
    return epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0),
                     &(struct epoll_event){ .data.ptr = value });
}

int plugin_nap(void)
{
    return poll(NULL, 0, 200);
}
