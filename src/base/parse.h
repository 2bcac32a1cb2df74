/* parse.h: values as people type them. Case and surrounding blanks do not matter, nor does the
 * locale. On failure the result is left alone. Nothing here calls malloc. */
#ifndef TINGE_BASE_PARSE_H
#define TINGE_BASE_PARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* 4096, 512M, 512MB, 512MiB, 512 M or 0.5G, where K, M, G and T are powers of 1024; or 50%, up to
 * 100%, of what `whole_bytes` returns. */
bool tinge_parse_size(const char *text, size_t (*whole_bytes)(void), size_t *bytes);

/* 2, 1.5 or 2.5x. */
bool tinge_parse_factor(const char *text, double *factor);

/* on, off, 1, 0, true, false, yes or no. */
bool tinge_parse_switch(const char *text, bool *on);

/* A whole number, in decimal or after 0x. */
bool tinge_parse_count(const char *text, uint64_t *count);

/* A signal that a program can spare: USR2, SIGUSR2, RTMIN+3, or its number. */
bool tinge_parse_signal(const char *text, int *number);

#define TINGE_ACCEPTED_SIGNAL "USR1, USR2, HUP, QUIT, URG, WINCH, PWR, RTMIN+N or the number of one"

/* Whether `text` is `word`, which is in lower case. */
bool tinge_parse_is(const char *text, const char *word);

#endif
