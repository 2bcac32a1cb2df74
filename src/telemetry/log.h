/* log.h: lines on stderr. Each is one write; none calls malloc, takes a lock or changes errno. */
#ifndef TINGE_TELEMETRY_LOG_H
#define TINGE_TELEMETRY_LOG_H

#include <stdbool.h>

void tinge_log_enable(bool enabled);

/* Written only when the log is enabled, with the seconds since it was. */
__attribute__((format(printf, 1, 2))) void tinge_log(const char *format, ...);

/* Always written, as "tinge: ...". */
__attribute__((format(printf, 1, 2))) void tinge_warn(const char *format, ...);

#endif
