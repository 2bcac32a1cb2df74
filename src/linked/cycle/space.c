#include "linked/cycle/space.h"
#include "base/owner.h"

TINGE_OF_HEAP const tinge_space *tinge_active_space_;

tinge_addr tinge_locate_plainly(uintptr_t local)
{
    return (tinge_addr){ tinge_heap_contains(local) ? local : 0 };
}
