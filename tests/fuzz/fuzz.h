/* fuzz.h: what the libFuzzer targets share. Those for src/ wrap tinge_sys_call, so every
 * file that a parser opens is made of the input, and what it writes goes nowhere. */
#ifndef TINGE_TESTS_FUZZ_H
#define TINGE_TESTS_FUZZ_H

#include "base/check.h"

#include <stddef.h>
#include <stdint.h>

#define MUST(condition) TINGE_CHECK(condition, "%s:%d: %s", __FILE__, __LINE__, #condition)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* From now on a file holds what follows a line "== NAME" in the input, where NAME is the last part
 * of its path, up to the next such line. No read gives more than `most_bytes`. */
void fuzz_serve_files(const uint8_t *data, size_t size, size_t most_bytes);

#endif
