#include "report/html.h"

#include <string.h>

/* A browser shows bytes that are not UTF-8 as replacement characters, and takes none for markup. */
void html_text(FILE *out, const char *text)
{
    for (; text && *text; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else if ((unsigned char)*text < ' ' || *text == '\x7f')
            fputs("&#xfffd;", out);
        else
            fputc(*text, out);
    }
}

void html_element(FILE *out, const char *tag, const char *text)
{
    fprintf(out, "<%s>", tag);
    html_text(out, text);
    fprintf(out, "</%s>", tag);
}

void html_table_open(FILE *out, const char *const *titles)
{
    fputs("<div class=\"scroll\" tabindex=\"0\"><table><thead><tr>", out);
    for (; *titles; titles++)
        html_element(out, "th", *titles);
    fputs("</thead><tbody>", out);
}

void html_table_close(FILE *out)
{
    fputs("\n</tbody></table></div>\n", out);
}

void html_row(FILE *out, const char *heading)
{
    fputs("\n<tr>", out);
    html_element(out, "th", heading);
}

void html_cell(FILE *out, unit u, double value)
{
    html_element(out, "td", quantity(u, value).text);
}

void html_tile(FILE *out, const char *name, unit u, double value)
{
    fputs("<div>", out);
    html_element(out, "dt", name);
    html_element(out, "dd", quantity(u, value).text);
    fputs("</div>\n", out);
}
