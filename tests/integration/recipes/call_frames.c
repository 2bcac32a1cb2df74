/* call_frames.c: an array of structs, of which only some members are pointers. */
#include <tingegc.h>

typedef struct call {
    void *function;
    size_t next_instruction; /* never read by Tinge, whatever it holds */
    void *receiver;
} call;

static const tinge_record call_record = TINGE_RECORD(call, function, receiver);

typedef struct machine {
    call calls[64];
    tinge_range active;
} machine;

static void start_machine(tinge_thread *t, machine *vm)
{
    vm->active.begin = vm->active.end = (void **)vm->calls;
    tinge_range_add_records(t, &vm->active, &call_record);
}

static call *enter(machine *vm, void *function, void *receiver)
{
    call *newest = (call *)vm->active.end;

    if (newest == vm->calls + 64)
        return NULL;
    *newest = (call){ function, 0, receiver };
    vm->active.end = (void **)(newest + 1);
    return newest;
}

static void leave(machine *vm)
{
    vm->active.end = (void **)((call *)vm->active.end - 1);
}

#include "recipe.h"

int main(void)
{
    static machine vm;
    tinge_thread *t = start();

    start_machine(t, &vm);
    call *outer = enter(&vm, new_number(t, 1), NULL);
    call *inner = enter(&vm, NULL, new_number(t, 2));
    tinge_handle *receiver = watch(t, inner->receiver);
    size_t lookalike = outer->next_instruction = (size_t)inner->receiver;
    CHECK_SURVIVES(t, receiver, inner->receiver);
    CHECK(outer->next_instruction == lookalike);

    tinge_handle *function = watch(t, outer->function);
    outer->next_instruction = (size_t)inner->receiver;
    leave(&vm);
    CHECK(dies(t, receiver) && tinge_handle_get(t, function) == outer->function);
    CHECK(((number *)outer->function)->value == 1);
}
