/* runtime_tinge.h: runtime.h on Tinge, in whichever mode the file is compiled. */
#ifndef TINGE_BENCH_RUNTIME_TINGE_H
#define TINGE_BENCH_RUNTIME_TINGE_H

#include <tingegc.h>

#define RT_IS_TINGE 1
#define RT_FREES 0

typedef tinge_thread rt_thread;
typedef tinge_ref rt_ref;
typedef tinge_type rt_type;

#define RT_TYPE TINGE_TYPE
#define RT_FRAME TINGE_FRAME
#define rt_new(t, type) rt_checked(tinge_alloc(t, type))
#define rt_new_bytes(t, size) rt_checked(tinge_alloc_bytes(t, size))
#define rt_new_refs(t, count) ((rt_ref *)rt_checked(tinge_alloc_refs(t, count)))
#define rt_load tinge_load
#define rt_store tinge_store
#define rt_free(object) ((void)(object))
#define rt_poll tinge_poll
#define rt_wait_begin tinge_blocking_begin
#define rt_wait_end tinge_blocking_end

#endif
