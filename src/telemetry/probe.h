/* probe.h: USDT probes, of the provider "tinge". Each is one nop and an ELF note. Their names and
 * arguments are an interface, which docs/report.md lists. */
#ifndef TINGE_TELEMETRY_PROBE_H
#define TINGE_TELEMETRY_PROBE_H

#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
#define TINGE_PROBE2(name, a, b) STAP_PROBE2(tinge, name, a, b)
#else
#define TINGE_PROBE2(name, a, b) ((void)(a), (void)(b))
#endif

#endif
