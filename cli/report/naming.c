#include "report/naming.h"

#include "report/kinds/kind.h"

void name_add_setting(phrase *list, const char *name, json_value value) {
    const phrase shown = value_phrase(value);
    if (*shown.text)
        phrase_add(list, ", ", phrase_of("%s=%s", name, shown.text).text);
}

phrase name_params(span event) {
    phrase list = {{0}};
    json_reader params = members_of(member_of(event, "params"));
    for (json_value param; members_next(&params, &param);)
        name_add_setting(&list, param.key.length ? value_key(param).text : "", param);
    return list;
}

phrase name_settings(const story *told) {
    phrase list = {{0}};
    name_add_setting(&list, told->kind->headline, member_of(told->settings, told->kind->headline));
    phrase_add(&list, ", ", name_params(told->script).text);
    return list;
}

/* ---- Labels ---------------------------------------------------------------------------------- */

typedef json_value (*lookup)(const story *told, const char *name);

static json_value setting_of(const story *told, const char *name) {
    return member_of(told->settings, name);
}

static json_value script_of(const story *told, const char *name) {
    return member_of(told->script, name);
}

static json_value param_of(const story *told, const char *name) {
    return member_of(script_of(told, "params").text, name);
}

static bool differ(const story *a, const story *b, lookup find, const char *name) {
    return !span_equals(find(a, name).text, find(b, name).text);
}

typedef struct field {
    const entry *entries;
    size_t count;
} field;

/* Whether another run of the same policy has another value. */
static bool stands_out(field all, const story *told, lookup find, const char *name) {
    for (const entry *other = all.entries; other < all.entries + all.count; other++)
        if (!differ(told, other->story, script_of, "policy") &&
            differ(told, other->story, find, name))
            return true;
    return false;
}

static phrase label_of(field all, const story *told) {
    const phrase policy = value_phrase(script_of(told, "policy"));
    phrase marks = {{0}};
    for (const char *const *name = told->kind->settings; *name; name++)
        if (stands_out(all, told, setting_of, *name))
            name_add_setting(&marks, *name, setting_of(told, *name));

    record params;
    record_read(&params, script_of(told, "params").text);
    for (size_t i = 0; i < params.count; i++) {
        const phrase name = value_key(params.members[i]);
        if (stands_out(all, told, param_of, name.text))
            name_add_setting(&marks, name.text, params.members[i]);
    }
    if (stands_out(all, told, script_of, "script_hash"))
        phrase_add(
            &marks, ", ",
            phrase_of("script %.6s", value_phrase(script_of(told, "script_hash")).text).text);

    phrase label = phrase_of("%s", *policy.text ? policy.text : told->kind->unscripted);
    phrase_add(&label, " ", marks.text);
    return label;
}

/* Runs that nothing in their settings tells apart go by their logs, or else by their numbers. */
static phrase twin_mark(field all, const entry *named) {
    phrase mark = {{0}};
    for (const entry *other = all.entries; other < all.entries + all.count; other++) {
        if (other == named || strcmp(other->label.text, named->label.text) != 0 ||
            differ(other->story, named->story, setting_of, "seed"))
            continue;
        if (strcmp(other->story->path, named->story->path) == 0)
            return phrase_of("(run %zu)", named->number);
        mark = phrase_of("(%s)", named->story->path);
    }
    return mark;
}

void name_entries(entry *entries, size_t count) {
    const field all = {entries, count};
    for (size_t i = 0; i < count; i++)
        entries[i].label = label_of(all, entries[i].story);
    /* The marks wait in `detail` until every twin has been found. */
    for (size_t i = 0; i < count; i++)
        entries[i].detail = twin_mark(all, &entries[i]);
    for (size_t i = 0; i < count; i++)
        phrase_add(&entries[i].label, " ", entries[i].detail.text);

    size_t colours = 0;
    for (entry *named = entries; named < entries + count; named++) {
        named->colour = colours;
        named->detail = phrase_of("%s", "");
        for (const entry *other = entries; other < entries + count; other++)
            if (other != named && strcmp(other->label.text, named->label.text) == 0) {
                named->detail =
                    phrase_of("seed %s", value_phrase(setting_of(named->story, "seed")).text);
                if (other < named)
                    named->colour = other->colour;
            }
        colours += named->colour == colours;
    }
}
