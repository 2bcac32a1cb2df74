/* form.h: the kinds of object and of root in a machine, each as a pattern of words. */
#ifndef TINGE_STRESS_FORM_H
#define TINGE_STRESS_FORM_H

#include <tingegc.h>

typedef enum role {
    ROLE_DATA = 'd',
    ROLE_VALUE = 'v',
    ROLE_WEAK = 'w',
    ROLE_POINTER = 'p', /* a bare object */
    ROLE_TAGGED = 't',
    ROLE_WEAK_TAGGED = 'u',
    ROLE_REST = '-' /* the second word of either */
} role;

typedef enum form_id {
    FORM_NODE,
    FORM_WEAK_NODE,
    FORM_VECTOR,
    FORM_WEAK_VECTOR,
    FORM_MAP,
    FORM_TAGGED,
    FORM_WEAK_TAGGED,
    FORM_RANGED,
    FORM_BYTES,
    FORM_VALUE_STACK,
    FORM_CALL_STACK,
    /* The rest lie outside the heap. */
    FORM_FRAME,
    FORM_VALUE_RANGE,
    FORM_CALL_RANGE,
    FORM_MAPPED_RANGE,
    FORM_ROOTS,
    FORM_TABLES,
    FORMS
} form_id;

typedef struct form {
    const char *name;
    const tinge_type *type;      /* NULL for stacks and roots */
    const char *fixed, *element; /* a role for each word */
    uint8_t fixed_words, element_words;
} form;

extern const form forms[FORMS];

/* Of FORM_CALL_STACK and FORM_CALL_RANGE. */
extern const tinge_record call_record;

/* Of FORM_MAPPED_RANGE. */
tinge_stack_map_fn map_locals;

static inline bool form_is_stack(form_id id)
{
    return id == FORM_VALUE_STACK || id == FORM_CALL_STACK;
}

static inline role form_role(form_id id, size_t word)
{
    const form *own = &forms[id];
    return (role)(word < own->fixed_words
                      ? own->fixed[word]
                      : own->element[(uint32_t)(word - own->fixed_words) % own->element_words]);
}

static inline size_t form_words(form_id id, size_t length)
{
    return forms[id].fixed_words + length * forms[id].element_words;
}

static inline bool role_is_weak(role of)
{
    return of == ROLE_WEAK || of == ROLE_WEAK_TAGGED;
}

#endif
