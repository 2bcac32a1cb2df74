#include "linked/api/module.h"

#include "base/log.h"
#include "base/output.h"
#include "linked/threads/mutator.h"

#include <inttypes.h>

#define MODE_BITS UINT64_C(0xff)
#define TOP_BITS UINT64_C(0x1ffff)
#define REVISION_SHIFT 56
#define MESSAGE_BYTES 768

typedef struct tinge_module_ module;

/* A build, or 0 for none, and what to call whoever has it. */
typedef struct claim {
    uint64_t build;
    const char *name;
} claim;

/* Guarded by tinge_process_lock. */
TINGE_OF_PROCESS static module *loaded;

tinge_mode tinge_build_mode(uint64_t build)
{
    return (tinge_mode)(build & MODE_BITS);
}

tinge_encoding tinge_build_encoding(uint64_t build)
{
    return (tinge_encoding){ build >> 8 & 0xff, (build >> 16 & TOP_BITS) << 47,
                             (build >> 33 & TOP_BITS) << 47 };
}

__attribute__((noreturn)) static void refuse_revision(const char *file, bool is_older)
{
    tinge_fatal("%.200s was compiled with the headers of %s Tinge than this library, whose "
                "barriers differ: compile it again with this one's",
                file, is_older ? "an older" : "a newer");
}

/* With both libraries installed, an old plug-in would otherwise find this name in the old one, and
 * all the others here. */
static void refuse_old_file(tinge_mode mode, const char *file)
{
    (void)mode;
    refuse_revision(file, true);
}

void tinge_declare_mode(tinge_mode mode, const char *file)
    __attribute__((alias("refuse_old_file")));

/* The other way round: the old library comes first, and has taken the names that both have. */
static bool is_shadowed(void)
{
    void (*volatile found)(tinge_mode, const char *) = tinge_declare_mode;

    return found != refuse_old_file;
}

void tinge_module_declare(module *in, uint64_t build, const char *file)
{
    if (build >> REVISION_SHIFT != TINGE_REVISION_)
        refuse_revision(file, build >> REVISION_SHIFT < TINGE_REVISION_);
    TINGE_CHECK(
        !is_shadowed(),
        "%.200s was compiled for libtingegc.so.1, but this process uses another Tinge, such as "
        "libtingegc.so.0: compile the program and its plug-ins with the same one",
        file);

    tinge_lock_acquire(&tinge_process_lock);
    size_t index = in->builds_[0] != 0;

    if (!index) {
        in->next_ = loaded;
        __atomic_store_n(&loaded, in, __ATOMIC_RELEASE); /* PROCESS-LISTS */
    }
    if (build != in->builds_[0]) {
        in->files_[index] = file;
        __atomic_store_n(&in->builds_[index], build, __ATOMIC_RELEASE);
    }
    tinge_lock_release(&tinge_process_lock);
}

void tinge_module_retract(module *in)
{
    tinge_lock_acquire(&tinge_process_lock);
    module **link = &loaded;

    while (*link && *link != in)
        link = &(*link)->next_;
    if (*link)
        *link = in->next_;
    tinge_lock_release(&tinge_process_lock);
}

static void describe(tinge_text *text, claim one, bool by_mode)
{
    static const char *const modes[] = { "of no known mode", "colored", "plain", "fixed" };
    tinge_mode mode = tinge_build_mode(one.build);
    tinge_encoding encoding = tinge_build_encoding(one.build);

    if (by_mode)
        tinge_text_add(text, "%.200s is %s", one.name, modes[mode <= TINGE_FIXED ? mode : 0]);
    else if (!encoding.tags)
        tinge_text_add(text, "%.200s has none", one.name);
    else
        tinge_text_add(text,
                       "%.200s has the tags %#" PRIx64 ", prefix %#" PRIx64 " and spare %#" PRIx64,
                       one.name, encoding.tags, encoding.prefix, encoding.spare);
}

static const char *explain(char bytes[static MESSAGE_BYTES], claim one, claim other)
{
    tinge_text text = tinge_text_in(bytes, MESSAGE_BYTES);
    bool by_mode = tinge_build_mode(one.build) != tinge_build_mode(other.build);

    tinge_text_add(&text, "%s are mixed: ", by_mode ? "modes" : "encodings");
    describe(&text, one, by_mode);
    tinge_text_add(&text, " and ");
    describe(&text, other, by_mode);
    tinge_text_add(&text, ". Compile every file that uses one heap with the same %s",
                   by_mode ? "TINGE_MODE_ macro" : "TINGE_POINTER_ macros");
    return bytes;
}

/* Adds a claim to those that are `agreed`, or warns. */
static bool agree(claim *agreed, claim next)
{
    char message[MESSAGE_BYTES];

    if (!agreed->build)
        *agreed = next;
    if (!next.build || next.build == agreed->build)
        return true;
    tinge_warn("%s", explain(message, next, *agreed));
    return false;
}

static bool agree_with_module(claim *agreed, const module *in)
{
    return agree(agreed, (claim){ in->builds_[0], in->files_[0] }) &&
           agree(agreed, (claim){ in->builds_[1], in->files_[1] });
}

/* For a caller that says nothing itself. */
static bool agree_with_all(claim *agreed)
{
    bool agrees = true;

    tinge_lock_acquire(&tinge_process_lock);
    for (const module *in = loaded; agrees && in; in = in->next_)
        agrees = agree_with_module(agreed, in);
    agreed->name = "the program"; /* a file's name goes with its module */
    tinge_lock_release(&tinge_process_lock);
    return agrees;
}

static bool check_options(const tinge_options *options)
{
    tinge_encoding given = options->encoding;

    if (options->mode > TINGE_FIXED)
        tinge_warn("tinge_options.mode is %u: use TINGE_COLORED, TINGE_PLAIN or TINGE_FIXED",
                   options->mode);
    else if (given.tags > 0xff || (!given.tags && (given.prefix | given.spare)))
        tinge_warn("tinge_options.encoding.tags is %#" PRIx64
                   ": it is a set of the tags 0 to 7, as bits: from 0x01 to 0xff",
                   given.tags);
    else if ((given.prefix | given.spare) << 17)
        tinge_warn("tinge_options.encoding.prefix and spare may use only bits 47 to 63");
    else
        return true;
    return false;
}

uint64_t tinge_build_choose(const module *caller, const tinge_options *options)
{
    tinge_encoding given = options->encoding;
    claim files = { 0 };

    if (!check_options(options) || (caller && !agree_with_module(&files, caller)) ||
        (!files.build && !options->mode && !agree_with_all(&files)))
        return 0;

    tinge_mode mode = options->mode ?: tinge_build_mode(files.build) ?: TINGE_COLORED;
    tinge_encoding encoding = given.tags ? given : tinge_build_encoding(files.build);
    claim asked = { TINGE_BUILD_OF_(mode, encoding.tags, encoding.prefix, encoding.spare),
                    "tinge_options" };

    return agree(&files, asked) ? asked.build : 0;
}

bool tinge_build_suits(const module *caller, uint64_t build)
{
    return !caller || agree_with_module(&(claim){ build, "the heap" }, caller);
}

void tinge_build_differs(tinge_thread *t, uint64_t build, const char *file)
{
    char message[MESSAGE_BYTES];

    tinge_fatal("%s", explain(message, (claim){ build, file }, (claim){ t->build_, "the heap" }));
}
