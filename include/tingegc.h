/* tingegc.h: the interface of Tinge, a concurrent, compacting garbage collector.
 *
 * One source builds in three modes, chosen when the program is compiled:
 *
 *   colored (default)    objects move; locals are colored pointers, kept in frames
 *   -DTINGE_MODE_PLAIN   objects move; locals are ordinary addresses
 *   -DTINGE_MODE_FIXED   objects stay; fields and locals are ordinary addresses
 *
 * These rules hold for every call, and the entries do not repeat them:
 *
 * - `t` is the handle of the calling thread (or of the fiber that it is running).
 * - A call described as a safepoint may let the collector move or free objects. Afterwards
 *   only the pointers in frames, root ranges, roots and reachable fields are valid, and with
 *   conservative stacks every local. No other call is a safepoint. A call keeps its own
 *   arguments alive.
 * - fork() is a safepoint too, unless a colored heap has copy_on_fork off.
 * - Fields and roots are read and written only through the barriers.
 * - A word whose low three bits are not all zero is an immediate value, unless the runtime has an
 *   encoding (base.h), which then says what is. Those and addresses outside the heap pass through
 *   slots, frames and ranges untouched.
 * - A call that takes an object as a `void *` also takes a value, and drops its tags.
 * - Misuse that can be detected stops the program with a message that names it.
 *   TINGE_VERIFY=1 detects more. */
#ifndef TINGEGC_H
#define TINGEGC_H

#include <tingegc/access.h>
#include <tingegc/alloc.h>
#include <tingegc/base.h>
#include <tingegc/codegen.h>
#include <tingegc/heap.h>
#include <tingegc/inspect.h>
#include <tingegc/references.h>
#include <tingegc/roots.h>
#include <tingegc/stack.h>
#include <tingegc/stats.h>
#include <tingegc/tagged.h>
#include <tingegc/thread.h>
#include <tingegc/type.h>
#include <tingegc/weak.h>

#endif
