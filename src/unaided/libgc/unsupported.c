/* unsupported.c: the calls that exist so that a program loads, and stop it if it makes one. */
#include "unaided/libgc/messages.h"

#define UNSUPPORTED(name)                                                                          \
    TINGE_GC_EXPORT void name(void)                                                                \
    {                                                                                              \
        tinge_gc_unsupported(#name);                                                               \
    }

UNSUPPORTED(GC_clear_mark_bit)
UNSUPPORTED(GC_debug_gcj_malloc)
UNSUPPORTED(GC_dump_finalization)
UNSUPPORTED(GC_dump_regions)
UNSUPPORTED(GC_enumerate_reachable_objects_inner)
UNSUPPORTED(GC_finalize_all)
UNSUPPORTED(GC_finalized_malloc)
UNSUPPORTED(GC_gcj_malloc)
UNSUPPORTED(GC_gcj_malloc_ignore_off_page)
UNSUPPORTED(GC_generic_malloc_uncollectable)
UNSUPPORTED(GC_get_await_finalize_proc)
UNSUPPORTED(GC_get_on_thread_event)
UNSUPPORTED(GC_get_toggleref_func)
UNSUPPORTED(GC_init_finalized_malloc)
UNSUPPORTED(GC_init_gcj_malloc)
UNSUPPORTED(GC_is_thread_suspended)
UNSUPPORTED(GC_is_tmp_root)
UNSUPPORTED(GC_print_free_list)
UNSUPPORTED(GC_push_finalizer_structures)
UNSUPPORTED(GC_register_describe_type_fn)
UNSUPPORTED(GC_register_disclaim_proc)
UNSUPPORTED(GC_resume_thread)
UNSUPPORTED(GC_set_await_finalize_proc)
UNSUPPORTED(GC_set_on_thread_event)
UNSUPPORTED(GC_set_toggleref_func)
UNSUPPORTED(GC_start_world_external)
UNSUPPORTED(GC_stop_world_external)
UNSUPPORTED(GC_suspend_thread)
UNSUPPORTED(GC_toggleref_add)
