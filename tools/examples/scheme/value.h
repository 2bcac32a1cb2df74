/* value.h: how Scheme's values look to the collector.
 *
 * FRAMED  A function that allocates, evaluates or waits is a safepoint, and a value needed after
 *         one is in a frame or on the VM's stack. A function frames its own arguments, but C
 *         evaluates them in any order, so a call that allocates is never an argument beside another
 *         object. The checks allocate only to throw, and then they do not return. */
#ifndef SCHEME_VALUE_H
#define SCHEME_VALUE_H

/* Values are NaN-boxed. A double is kept as its bits plus 2^49, which leaves the words near zero,
 * where NaNs would have gone, to everything else:
 *
 *   top 15 bits       low 3 bits
 *   all 0             0            an object, or NULL for a variable that has no value yet
 *   all 0             2, 4, 6      a character, a constant, a primitive
 *   all 0 or all 1    odd          an integer
 *   any others        any          a double
 *
 * A double's low bits may be zero, so Tinge is told to look at both ends of a word. The frames,
 * barriers and ranges of every file that includes this one then follow. */
#define TINGE_POINTER_PREFIX 0
#define TINGE_POINTER_TAGS (1 << 0)

#include <math.h>
#include <string.h>
#include <tingegc.h>

typedef void *value;

enum { TAG_OBJECT = 0, TAG_CHAR = 2, TAG_CONSTANT = 4, TAG_PRIMITIVE = 6, TAG_REAL = 8 };

#define REAL_OFFSET ((uintptr_t)1 << 49)

#define CONSTANT(number) ((value)((number) << 3 | TAG_CONSTANT))
#define NIL CONSTANT(0)
#define FALSE CONSTANT(1)
#define TRUE CONSTANT(2)
#define UNSPECIFIED CONSTANT(3)
#define END_OF_FILE CONSTANT(4)

#define INTEGER_MAX (((intptr_t)1 << 48) - 1)
#define INTEGER_MIN (-INTEGER_MAX - 1)

/* One for each thread. */
typedef struct vm {
    tinge_thread *t;
    tinge_range stack; /* procedures and their arguments; the collector keeps it current */
    value *stack_limit;
    uintptr_t c_stack_limit;
    struct catcher *catcher;
} vm;

typedef struct pair {
    tinge_ref car, cdr;
} pair;

typedef struct string {
    size_t length;
    char text[]; /* ends with a zero byte */
} string;

typedef struct symbol {
    tinge_ref name, global, macro;
    int special_form; /* see compile.c; 0 for most */
} symbol;

typedef struct closure {
    tinge_ref code, environment;
} closure;

/* `args` lies on the VM's stack, so its values stay current across safepoints. */
typedef struct primitive {
    const char *name;
    value (*function)(vm *m, value *args, size_t count);
    size_t least_args, most_args;
} primitive;

#define ANY_NUMBER SIZE_MAX
#define PRIMITIVE(name)                                                                            \
    static value name(__attribute__((unused)) vm *m, __attribute__((unused)) value *args,          \
                      __attribute__((unused)) size_t count)

extern const tinge_type pair_type, string_type, symbol_type, closure_type;
#define vector_type tinge_refs_type

static inline uintptr_t tag_of(value v)
{
    bool is_near_zero = (uintptr_t)v + REAL_OFFSET < 2 * REAL_OFFSET;
    return is_near_zero ? (uintptr_t)v & TINGE_IMMEDIATE_MASK : TAG_REAL;
}

static inline bool is_a(value v, const tinge_type *type)
{
    return tag_of(v) == TAG_OBJECT && tinge_type_of(v) == type;
}

static inline bool is_integer(value v)
{
    return tag_of(v) & 1;
}

static inline bool is_number(value v)
{
    return is_integer(v) || tag_of(v) == TAG_REAL;
}

static inline value from_integer(intptr_t number)
{
    return (value)((uintptr_t)number << 1 | 1);
}

/* All NaNs become one, since the bits of some would read as another kind of value. */
static inline value from_real(double number)
{
    uintptr_t bits = 0x7ff8000000000000;
    if (!isnan(number))
        memcpy(&bits, &number, sizeof bits);
    return (value)(bits + REAL_OFFSET);
}

static inline value from_char(unsigned char letter)
{
    return (value)((uintptr_t)letter << 3 | TAG_CHAR);
}

static inline value from_bool(bool truth)
{
    return truth ? TRUE : FALSE;
}

static inline value from_primitive(const primitive *entry)
{
    return (value)((uintptr_t)entry | TAG_PRIMITIVE);
}

static inline intptr_t integer_of(value v)
{
    return (intptr_t)v >> 1;
}

static inline double real_of(value v)
{
    uintptr_t bits = (uintptr_t)v - REAL_OFFSET;
    double number = 0;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline unsigned char char_of(value v)
{
    return (unsigned char)((uintptr_t)v >> 3);
}

static inline const primitive *primitive_of(value v)
{
    return (const primitive *)((uintptr_t)v - TAG_PRIMITIVE);
}

static inline value car(vm *m, value p)
{
    return tinge_load(m->t, &((pair *)p)->car);
}

static inline value cdr(vm *m, value p)
{
    return tinge_load(m->t, &((pair *)p)->cdr);
}

/* Good until the next safepoint. */
static inline const char *name_of(vm *m, symbol *named)
{
    return ((string *)tinge_load(m->t, &named->name))->text;
}

/* Returns what an allocation gave, or throws if that was NULL. */
void *allocated(vm *m, void *object);

value cons(vm *m, value first, value rest);
value make_list(vm *m, const value *on_stack, size_t count);
tinge_ref *make_vector(vm *m, size_t length);

/* `text` must lie outside the heap. NULL gives zero bytes. */
string *make_string(vm *m, const char *text, size_t length);

void symbols_start(vm *m);
symbol *intern(vm *m, const char *name);
symbol *intern_string(vm *m, string *name);
symbol *make_symbol(vm *m, string *name);

#endif
