/* json.c: short forms of the Jansson calls that the tools make. */
#include "common/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/units.h"

static json_t *put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0) {
        fprintf(stderr, "tinge: out of memory while writing \"%s\"\n", key);
        exit(EXIT_FAILURE);
    }
    return value;
}

json_t *document_create(const char *format, int version)
{
    json_t *document = json_object();

    put_text(document, "format", format);
    put_count(document, "version", (uint64_t)version);
    put_text(document, "tinge_version", TINGE_PROJECT_VERSION);
    return document;
}

bool document_print(json_t *document)
{
    bool written = json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) == 0 &&
                   putchar('\n') != EOF && fflush(stdout) == 0;

    if (!written)
        fprintf(stderr, "tinge: cannot write the result: %s\n", strerror(errno));
    json_decref(document);
    return written;
}

void put_count(json_t *object, const char *key, uint64_t count)
{
    put(object, key, count > INT64_MAX ? json_real((double)count) : json_integer((int64_t)count));
}

void put_number(json_t *object, const char *key, double number)
{
    put(object, key, isfinite(number) ? json_real(number) : json_null());
}

/* JSON holds only Unicode, so in text that is not UTF-8 each byte outside ASCII becomes '?'. */
static json_t *string_from_bytes(const char *text)
{
    json_t *string = json_string(text);
    char *copy = string ? NULL : strdup(text);

    if (!copy)
        return string;
    for (char *at = copy; *at; at++) {
        if ((unsigned char)*at >= 0x80)
            *at = '?';
    }
    string = json_string(copy);
    free(copy);
    return string;
}

void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, text ? string_from_bytes(text) : json_null());
}

void put_flag(json_t *object, const char *key, bool on)
{
    put(object, key, json_boolean(on));
}

void put_bits(json_t *object, const char *key, uint64_t bits)
{
    put_text(object, key, short_printf("%016" PRIx64, bits).text);
}

json_t *put_object(json_t *object, const char *key)
{
    return put(object, key, json_object());
}

json_t *put_array(json_t *object, const char *key)
{
    return put(object, key, json_array());
}
