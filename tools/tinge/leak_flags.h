/* leak_flags.h: the flags of `tinge run` that ask for leak reports. */
#ifndef TINGE_TOOLS_LEAK_FLAGS_H
#define TINGE_TOOLS_LEAK_FLAGS_H

#include "common/flags.h"
#include "settings/settings.h"

/* Ends with a zeroed row. */
extern const flag leak_flags[];

/* Sets the variables of the flags that were given. */
void leak_flags_export(const command_line *line);

/* Once the settings are known to be good and to want reports: checks the suppressions, and
 * empties the report's file. */
void leak_reports_prepare(const tinge_leak_settings *settings);

/* Checks a file of rules or exits, and has `variable` name it from any directory. */
void rules_prepare(const char *variable, const char *path);

/* Says where tinge-leak-report is. */
void reporter_prepare(void);

/* The same for a program that may ask for leaks itself, and runs without a reporter too. */
void reporter_offer(void);

#endif
