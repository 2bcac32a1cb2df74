#include "telemetry/path.h"

#include "base/sys.h"

#include <string.h>

bool tinge_path_set(tinge_path *path, const char *given)
{
    tinge_text full = tinge_text_in(path->pattern, sizeof path->pattern);

    if (*given != '/' && TINGE_SYS(SYS_getcwd, full.bytes, full.capacity) > 0) {
        full.length = strlen(full.bytes);
        tinge_text_add(&full, "/");
    }
    path->directory_length = full.length;
    tinge_text_add(&full, "%s", given);
    return !full.cut;
}

bool tinge_path_expand(const tinge_path *path, tinge_text *text)
{
    bool names_process = false;

    tinge_text_add(text, "%.*s", (int)path->directory_length, path->pattern);
    for (const char *at = path->pattern + path->directory_length; *at; at++) {
        if (at[0] == '%' && at[1] == 'p') {
            tinge_text_add(text, "%d", (int)tinge_process_id());
            names_process = true;
            at++;
            continue;
        }
        if (at[0] == '%' && at[1] == '%')
            at++;
        tinge_text_add(text, "%c", *at);
    }
    return names_process;
}
