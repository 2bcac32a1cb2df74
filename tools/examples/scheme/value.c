/* value.c: allocating values, and the table of symbols. */
#include "scheme.h"

#include <string.h>

#define SYMBOL_BUCKETS 1024

const tinge_type pair_type = TINGE_TYPE(pair, car, cdr);
const tinge_type string_type = TINGE_FLEX_TYPE(text, (string), (char));
const tinge_type symbol_type = TINGE_TYPE(symbol, name, global, macro);
const tinge_type closure_type = TINGE_TYPE(closure, code, environment);

/* A root: a vector of lists, to which any thread may add without a lock. */
static tinge_ref symbols;

void *allocated(vm *m, void *object)
{
    if (!object)
        throw_out_of_memory(m);
    return object;
}

value cons(vm *m, value first, value rest)
{
    TINGE_FRAME(m->t, first, rest);
    pair *fresh = allocated(m, tinge_alloc(m->t, &pair_type));
    tinge_store(m->t, &fresh->car, first);
    tinge_store(m->t, &fresh->cdr, rest);
    return fresh;
}

value make_list(vm *m, const value *on_stack, size_t count)
{
    value list = NIL;
    while (count > 0)
        list = cons(m, on_stack[--count], list);
    return list;
}

tinge_ref *make_vector(vm *m, size_t length)
{
    return allocated(m, tinge_alloc_refs(m->t, length));
}

string *make_string(vm *m, const char *text, size_t length)
{
    string *fresh = allocated(m, tinge_alloc_array(m->t, &string_type, length + 1));
    fresh->length = length;
    if (text)
        memcpy(fresh->text, text, length);
    return fresh;
}

symbol *make_symbol(vm *m, string *name)
{
    TINGE_FRAME(m->t, name);
    symbol *fresh = allocated(m, tinge_alloc(m->t, &symbol_type));
    tinge_store(m->t, &fresh->name, name);
    return fresh;
}

void symbols_start(vm *m)
{
    tinge_ref *buckets = make_vector(m, SYMBOL_BUCKETS);
    for (size_t i = 0; i < SYMBOL_BUCKETS; i++)
        tinge_store(m->t, &buckets[i], NIL);
    tinge_root_add(m->t, &symbols);
    tinge_store(m->t, &symbols, buckets);
}

static tinge_ref *bucket_for(vm *m, const char *name)
{
    size_t hash = 0;
    for (; *name; name++)
        hash = hash * 31 + (unsigned char)*name;
    return (tinge_ref *)tinge_load(m->t, &symbols) + hash % SYMBOL_BUCKETS;
}

symbol *intern_string(vm *m, string *name)
{
    value chain = NIL;
    TINGE_FRAME(m->t, name, chain);
    for (;;) {
        chain = tinge_load(m->t, bucket_for(m, name->text));
        for (value rest = chain; rest != NIL; rest = cdr(m, rest)) {
            if (strcmp(name_of(m, car(m, rest)), name->text) == 0)
                return car(m, rest);
        }

        symbol *fresh = make_symbol(m, name);
        value longer = cons(m, fresh, chain);
        if (tinge_compare_exchange(m->t, bucket_for(m, name->text), chain, longer))
            return car(m, longer);
    }
}

symbol *intern(vm *m, const char *name)
{
    return intern_string(m, make_string(m, name, strlen(name)));
}
