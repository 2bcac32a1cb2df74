/* command.h: `tinge bench`. */
#ifndef TINGE_BENCH_COMMAND_H
#define TINGE_BENCH_COMMAND_H

int bench_main(int argc, char **argv);

#endif
