/* commands.h: the subcommands. Each gets its own name as argv[0], and returns the exit status. */
#ifndef TINGE_TOOLS_COMMANDS_H
#define TINGE_TOOLS_COMMANDS_H

#include "bench/driver/command.h"
#include "report/command.h"

int doctor_main(int argc, char **argv);
int run_main(int argc, char **argv);
int stress_main(int argc, char **argv);

#endif
