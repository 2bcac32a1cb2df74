/* argument.h: the checks of arguments that several calls take. */
#ifndef TINGE_LINKED_API_ARGUMENT_H
#define TINGE_LINKED_API_ARGUMENT_H

#include "linked/api/caller.h"

/* An object or any other word, without its tags. TINGE_VERIFY checks an object. */
static inline void *tinge_word_argument(const void *word, const char *call)
{
    void *bare = tinge_unbox((uintptr_t)word);

    if (tinge_is_pointer((uintptr_t)bare))
        tinge_object_argument(bare, call);
    return bare;
}

static inline void tinge_value_argument(tinge_value value, const char *call)
{
    if (tinge_refers(value))
        tinge_object_argument(tinge_unbox(value), call);
}

static inline void tinge_record_argument(const tinge_record *record, const char *call)
{
    size_t words = record ? record->bytes / TINGE_WORD_BYTES : 0;

    TINGE_CHECK(words && record->bytes % TINGE_WORD_BYTES == 0 &&
                    (words >= 64 || !(record->locals >> words)),
                "%s: the record is NULL, is not whole words, or has a local past its end", call);
}

#endif
