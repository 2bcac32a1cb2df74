/* mappings_fuzz.c: the input is the kernel's list of mappings. */
#include "fuzz.h"
#include "os/mappings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static tinge_mappings whole, piecemeal;

    fuzz_serve_files(data, size, SIZE_MAX);
    int error = tinge_mappings_read(&whole, TINGE_OWN_MAPPINGS);

    fuzz_serve_files(data, size, 13);
    MUST(tinge_mappings_read(&piecemeal, TINGE_OWN_MAPPINGS) == error);
    MUST(whole.count == piecemeal.count);

    for (size_t i = 0; i < whole.count; i++) {
        const tinge_mapping *each = &whole.items[i];

        MUST(each->start < each->end && (i == 0 || each[-1].end <= each->start));
        MUST(each->end == piecemeal.items[i].end && each->source == piecemeal.items[i].source);
        MUST(tinge_mappings_find(&whole, each->start) == each);
        MUST(tinge_mappings_find(&whole, each->end - 1) == each);
    }
    return 0;
}
