/* html.h: writing the page. Text that came from a file goes through html_text(), or through a
 * function here that takes text, and never into a format. */
#ifndef TINGE_REPORT_HTML_H
#define TINGE_REPORT_HTML_H

#include <stdio.h>

#include "report/axis.h"

/* Any bytes, as text that is safe in an element or a quoted attribute. NULL is nothing. */
void html_text(FILE *out, const char *text);

/* <tag>text</tag> */
void html_element(FILE *out, const char *tag, const char *text);

/* Opens a table, up to its first row. `titles` ends with NULL. */
void html_table_open(FILE *out, const char *const *titles);
void html_table_close(FILE *out);

/* Opens a row, with its heading. */
void html_row(FILE *out, const char *heading);
void html_cell(FILE *out, unit u, double value);

/* A figure with its name, for a <dl class="tiles">. */
void html_tile(FILE *out, const char *name, unit u, double value);

#endif
