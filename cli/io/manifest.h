/* OmniBal's list of datasets, each with the file of its lengths:
 *
 *     {"ai2d": {"token_lengths": "./data/vision/ai2d_token_lengths.json"}}
 */
#ifndef CLI_IO_MANIFEST_H
#define CLI_IO_MANIFEST_H

#include "io/document.h"

typedef bool (*dataset_fn)(void *context, const char *name, const char *path);

bool is_manifest(const document *source);

/* Visits each dataset in order. Its file is looked for beside the manifest, and then from the
 * current folder. On failure it, or `visit`, has said why. */
bool manifest_read(const document *source, dataset_fn visit, void *context);

#endif
