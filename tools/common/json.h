/* json.h: the tools' JSON documents, which are built with Jansson. */
#ifndef TINGE_TOOLS_JSON_H
#define TINGE_TOOLS_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* A new object that starts with "format", "version" and "tinge_version". */
json_t *document_create(const char *format, int version);

/* Prints `document` on stdout and frees it. If that fails, says why and returns false. */
bool document_print(json_t *document);

void put_count(json_t *object, const char *key, uint64_t count);
void put_number(json_t *object, const char *key, double number);
void put_text(json_t *object, const char *key, const char *text);
void put_flag(json_t *object, const char *key, bool on);

/* As a string of 16 hexadecimal digits, since most readers round numbers to 53 bits. */
void put_bits(json_t *object, const char *key, uint64_t bits);

/* Add an empty member and return it; `object` owns it. */
json_t *put_object(json_t *object, const char *key);
json_t *put_array(json_t *object, const char *key);

#endif
