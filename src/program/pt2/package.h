/* The archive that torch.export.save writes: what is where in it, and what else a file may be. */
#ifndef DP_PROGRAM_PT2_PACKAGE_H
#define DP_PROGRAM_PT2_PACKAGE_H

#include "io/json.h"
#include "program/pt2/archive.h"

typedef struct dp_package {
    dp_archive archive;
    const char *folder; /* that every entry is in, with its slash; it may be empty */
    const char *model;  /* the name of its one program */
} dp_package;

/* Opens the archive, and fails unless it holds an exported program that can be read. */
dp_status dp_open_package(dp_package *package);

static inline void dp_close_package(dp_package *package) {
    dp_close_archive(&package->archive);
}

/* The entry at a path within the folder, which is given in parts. Fails if there is none. */
const dp_entry *dp_package_entry(const dp_package *package, const char *start, const char *name,
                                 const char *end);

/* The rest of an entry's path, if that starts with `start` within the folder. Otherwise NULL. */
const char *dp_path_after(const dp_package *package, const dp_entry *entry, const char *start);

/* A NULL entry passes its failure on. */
json_t *dp_read_json_entry(dp_package *package, const dp_entry *entry);

#endif
