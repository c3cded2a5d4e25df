/* A script is a policy's text with its parameters: all that is needed to run it. */
#ifndef BH_POLICY_SCRIPT_H
#define BH_POLICY_SCRIPT_H

#include "store/container.h"

enum {
    BH_MAX_SCRIPT_BYTES = 1 << 20,
    BH_MAX_PARAMS_BYTES = 1 << 16
};

/* Scripts that are compiled into the library come in tables that end with a NULL name. */
typedef struct bh_embedded_file {
    const char *name; /* without folder or extension */
    const char *text; /* with a NUL after it */
    size_t size;
} bh_embedded_file;

/* From policies/ and its folders, each sorted by name. cmake/embed.cmake generates them. */
extern const bh_embedded_file bh_embedded_policies[];
extern const bh_embedded_file bh_embedded_mix_policies[];
extern const bh_embedded_file bh_embedded_sparsity_policies[];

typedef struct bh_script {
    char *name; /* as the host gave it */
    char *path; /* absolute, so that it survives a chdir; NULL unless the text is from a file */
    char *text;
    size_t size;
    char *params;   /* a JSON object, as the host gave it */
    char *resolved; /* with the defaults filled in, once the script has been checked */
} bh_script;

/* Whether a policy's name is a file's path, and not a built-in's. */
bool bh_is_script_path(const char *policy);

/* Finds the text as bh_config describes for policy, policy_source and params. */
bh_status bh_script_open(bh_script *script, bh_heap *heap, const bh_embedded_file *builtins,
                         const char *policy, const char *source, const char *params,
                         bh_error *error);

/* A copy of all but the resolved parameters, which have to be checked anew. */
bh_status bh_script_copy(bh_script *copy, bh_heap *heap, const bh_script *script, bh_error *error);

void bh_script_close(bh_script *script);

uint64_t bh_script_hash(const bh_script *script); /* of the text */
bool bh_script_same_text(const bh_script *script, const bh_script *other);

/* Whether it came from a file that now holds something else. */
bool bh_script_outdated(const bh_script *script, bh_heap *heap);

void bh_put_script(bh_writer *writer, const bh_script *script);
void bh_get_script(bh_reader *reader, bh_script *script); /* close it even after a failure */

/* The same, for one that may be without text. */
void bh_put_optional_script(bh_writer *writer, const bh_script *script);
void bh_get_optional_script(bh_reader *reader, bh_script *script);

#endif
