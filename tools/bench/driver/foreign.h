/* foreign.h: the peers whose workloads are written in Java and Go. */
#ifndef TINGE_BENCH_FOREIGN_H
#define TINGE_BENCH_FOREIGN_H

#include "bench/driver/peers.h"

extern const peer_launcher java_launcher, go_launcher;

#endif
