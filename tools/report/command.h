/* command.h: `tinge report`. */
#ifndef TINGE_REPORT_COMMAND_H
#define TINGE_REPORT_COMMAND_H

int report_main(int argc, char **argv);

#endif
