#include "report/naming.h"

#include "report/kinds/kind.h"

void name_add_setting(phrase *list, const char *name, json_object *value) {
    const char *shown = json_text(value);
    if (*shown)
        phrase_add(list, ", ", phrase_of("%s=%s", name, shown).text);
}

phrase name_params(json_object *event) {
    phrase list = {{0}};
    for (member param = members_of(json_member(event, "params")); member_next(&param);)
        name_add_setting(&list, param.name, param.value);
    return list;
}

phrase name_settings(const story *told) {
    phrase list = {{0}};
    name_add_setting(&list, told->kind->headline,
                     json_member(told->settings, told->kind->headline));
    phrase_add(&list, ", ", name_params(told->script).text);
    return list;
}

/* ---- Labels ---------------------------------------------------------------------------------- */

typedef json_object *(*lookup)(const story *told, const char *name);

static json_object *setting_of(const story *told, const char *name) {
    return json_member(told->settings, name);
}

static json_object *script_of(const story *told, const char *name) {
    return json_member(told->script, name);
}

static json_object *param_of(const story *told, const char *name) {
    return json_member(script_of(told, "params"), name);
}

static bool differ(const story *a, const story *b, lookup find, const char *name) {
    return !json_object_equal(find(a, name), find(b, name));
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
    const char *policy = json_text(script_of(told, "policy"));
    phrase marks = {{0}};
    for (const char *const *name = told->kind->settings; *name; name++)
        if (stands_out(all, told, setting_of, *name))
            name_add_setting(&marks, *name, setting_of(told, *name));

    for (member param = members_of(script_of(told, "params")); member_next(&param);)
        if (stands_out(all, told, param_of, param.name))
            name_add_setting(&marks, param.name, param.value);
    if (stands_out(all, told, script_of, "script_hash"))
        phrase_add(&marks, ", ",
                   phrase_of("script %.6s", json_text(script_of(told, "script_hash"))).text);

    phrase label = phrase_of("%s", *policy ? policy : told->kind->unscripted);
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
                named->detail = phrase_of("seed %s", json_text(setting_of(named->story, "seed")));
                if (other < named)
                    named->colour = other->colour;
            }
        colours += named->colour == colours;
    }
}
