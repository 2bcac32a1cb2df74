#include "base/owner.h"

_Thread_local tinge_heap_shift tinge_this_heap __attribute__((tls_model("initial-exec")));
