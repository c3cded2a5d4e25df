#include "io/manifest.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "io/json.h"
#include "message.h"

static bool find_lengths(const json_item *dataset, json_item *path) {
    json_stream stream = json_open(dataset->text);
    if (dataset->type != json_type_object || !json_next(&stream, path))
        return false;
    while (json_next(&stream, path) && json_finish(&stream, path))
        if (span_equals(path->key, span_of("\"token_lengths\"")))
            return true;
    return false;
}

bool is_manifest(const document *source) {
    json_stream stream = json_open(source->text);
    json_item value;
    json_item path;
    if (source->format != DOCUMENT_JSON || !json_next(&stream, &value) ||
        value.type != json_type_object)
        return false;
    while (json_next(&stream, &value) && json_finish(&stream, &value))
        if (find_lengths(&value, &path))
            return true;
    return false;
}

static bool unquote(span string, char text[static PATH_MAX]) {
    if (string.length > PATH_MAX)
        return false;
    text[json_unquote(string, text)] = '\0';
    return true;
}

static bool visit_dataset(const document *source, const json_item *dataset, dataset_fn visit,
                          void *context) {
    json_item lengths;
    if (!find_lengths(dataset, &lengths)) {
        say("warning: %s: %s has no token_lengths, and is left out", source->name,
            excerpt_of(dataset->key).text);
        return true;
    }
    char name[PATH_MAX];
    char path[PATH_MAX];
    if (lengths.type != json_type_string || !unquote(lengths.text, path) || !*path ||
        !unquote(dataset->key, name))
        return REFUSE_AT(source, lengths.text.at, "token_lengths is %s, which is no path",
                         excerpt_of(lengths.text).text);

    const char *slash = *path == '/' ? NULL : strrchr(source->name, '/');
    char beside[2 * PATH_MAX];
    snprintf(beside, sizeof beside, "%.*s%s", slash ? (int)(slash + 1 - source->name) : 0,
             source->name, path);
    const char *found = access(beside, F_OK) == 0 ? beside : path;
    if (access(found, F_OK) != 0)
        return REFUSE_AT(source, lengths.text.at,
                         "there is no file %s, beside it or from the current folder", path);
    return visit(context, name, found);
}

bool manifest_read(const document *source, dataset_fn visit, void *context) {
    json_stream stream = json_open(source->text);
    json_item value;
    while (json_next(&stream, &value)) {
        if (value.type != json_type_object)
            return REFUSE_AT(source, value.text.at, "something follows the list of datasets");
        while (json_next(&stream, &value) && json_finish(&stream, &value))
            if (!visit_dataset(source, &value, visit, context))
                return false;
    }
    return !stream.problem || REFUSE_AT(source, stream.rest.at, "%s", stream.problem);
}
