/* program.c: reads enough of an executable to know whether LD_PRELOAD applies to it. */
#include "tinge/program.h"

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/text.h"

/* The kernel's limits on a chain of scripts and on the first line of each. */
#define MAX_INTERPRETERS 4
#define SCRIPT_LINE_BYTES 256

/* The header of this very program, from the linker. */
extern const Elf64_Ehdr __ehdr_start; /* NOLINT(bugprone-reserved-identifier) */

typedef union file_start {
    Elf64_Ehdr elf;
    char text[SCRIPT_LINE_BYTES + 1];
} file_start;

static bool read_at(int file, void *to, size_t bytes, uint64_t offset)
{
    return pread(file, to, bytes, (off_t)offset) == (ssize_t)bytes;
}

/* The loader ignores LD_PRELOAD in a program that gains privileges as it starts. */
static const char *privilege_obstacle(const char *path)
{
    struct statvfs mount;
    struct stat status;

    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return NULL;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is setuid";
    if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

/* A static program that is position-independent has a dynamic section but no name in it. The loader
 * itself, run as a program, has one. */
static bool has_soname(int file, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entry;

    for (uint64_t at = 0; at < dynamic->p_filesz; at += sizeof(entry)) {
        if (!read_at(file, &entry, sizeof(entry), dynamic->p_offset + at) || entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static const char *loader_obstacle(int file, const Elf64_Phdr *interpreter)
{
    char name[SCRIPT_LINE_BYTES] = "";

    if (interpreter->p_filesz < sizeof(name) &&
        read_at(file, name, interpreter->p_filesz, interpreter->p_offset) &&
        strstr(name, "ld-musl"))
        return "is linked with musl, not glibc";
    return NULL;
}

static const char *elf_obstacle(int file, const Elf64_Ehdr *elf)
{
    if (elf->e_ident[EI_CLASS] != ELFCLASS64 || elf->e_machine != __ehdr_start.e_machine)
        return "is built for another architecture";

    for (uint64_t i = 0; i < elf->e_phnum; i++) {
        Elf64_Phdr segment;

        /* A damaged file is for the kernel to refuse. */
        if (!read_at(file, &segment, sizeof(segment), elf->e_phoff + i * sizeof(segment)))
            return NULL;
        if (segment.p_type == PT_INTERP)
            return loader_obstacle(file, &segment);
        if (segment.p_type == PT_DYNAMIC && has_soname(file, &segment))
            return NULL;
    }
    return "is statically linked";
}

static char *obstacle_of(const char *path, int depth)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    file_start start = { .text = "" };
    const char *obstacle = NULL;

    if (file >= 0) {
        if (read(file, start.text, SCRIPT_LINE_BYTES) >= (ssize_t)sizeof(start.elf) &&
            memcmp(start.elf.e_ident, ELFMAG, SELFMAG) == 0)
            obstacle = elf_obstacle(file, &start.elf);
        close(file);
    }

    if (memcmp(start.text, "#!", 2) == 0 && depth < MAX_INTERPRETERS) {
        char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");

        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        return obstacle_of(interpreter, depth + 1);
    }

    if (!obstacle)
        obstacle = privilege_obstacle(path);
    return obstacle ? text_printf("%s%s %s", depth ? "its interpreter " : "", path, obstacle)
                    : NULL;
}

char *program_obstacle(const char *path)
{
    return obstacle_of(path, 0);
}
