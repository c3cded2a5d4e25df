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

phrase name_settings(const run_log *run) {
    phrase list = {{0}};
    name_add_setting(&list, run->kind->main_setting,
                     json_member(run->settings, run->kind->main_setting));
    phrase_add(&list, ", ", name_params(run->script).text);
    return list;
}

/* ---- Labels ---------------------------------------------------------------------------------- */

typedef json_object *(*lookup)(const run_log *run, const char *name);

static json_object *setting_of(const run_log *run, const char *name) {
    return json_member(run->settings, name);
}

static json_object *script_of(const run_log *run, const char *name) {
    return json_member(run->script, name);
}

static json_object *param_of(const run_log *run, const char *name) {
    return json_member(script_of(run, "params"), name);
}

static bool differ(const run_log *a, const run_log *b, lookup find, const char *name) {
    return !json_object_equal(find(a, name), find(b, name));
}

typedef struct entry_list {
    const entry *entries;
    size_t count;
} entry_list;

/* Whether another run of the same policy has another value. */
static bool differs_from_others(entry_list all, const run_log *run, lookup find, const char *name) {
    for (const entry *other = all.entries; other < all.entries + all.count; other++)
        if (!differ(run, other->run, script_of, "policy") && differ(run, other->run, find, name))
            return true;
    return false;
}

static phrase label_of(entry_list all, const run_log *run) {
    const char *policy = json_text(script_of(run, "policy"));
    phrase marks = {{0}};
    for (const char *const *name = run->kind->settings; *name; name++)
        if (differs_from_others(all, run, setting_of, *name))
            name_add_setting(&marks, *name, setting_of(run, *name));

    for (member param = members_of(script_of(run, "params")); member_next(&param);)
        if (differs_from_others(all, run, param_of, param.name))
            name_add_setting(&marks, param.name, param.value);
    if (differs_from_others(all, run, script_of, "script_hash"))
        phrase_add(&marks, ", ",
                   phrase_of("script %.6s", json_text(script_of(run, "script_hash"))).text);

    phrase label = phrase_of("%s", *policy ? policy : run->kind->default_name);
    phrase_add(&label, " ", marks.text);
    return label;
}

/* Runs that nothing in their settings tells apart go by their logs, or else by their numbers. */
static phrase duplicate_suffix(entry_list all, const entry *named) {
    phrase mark = {{0}};
    for (const entry *other = all.entries; other < all.entries + all.count; other++) {
        if (other == named || strcmp(other->label.text, named->label.text) != 0 ||
            differ(other->run, named->run, setting_of, "seed"))
            continue;
        if (strcmp(other->run->path, named->run->path) == 0)
            return phrase_of("(run %zu)", named->number);
        mark = phrase_of("(%s)", named->run->path);
    }
    return mark;
}

void name_entries(entry *entries, size_t count) {
    const entry_list all = {entries, count};
    for (size_t i = 0; i < count; i++)
        entries[i].label = label_of(all, entries[i].run);
    /* The marks wait in `detail` until every duplicate has been found. */
    for (size_t i = 0; i < count; i++)
        entries[i].detail = duplicate_suffix(all, &entries[i]);
    for (size_t i = 0; i < count; i++)
        phrase_add(&entries[i].label, " ", entries[i].detail.text);

    size_t colours = 0;
    for (entry *named = entries; named < entries + count; named++) {
        named->colour = colours;
        named->detail = phrase_of("%s", "");
        for (const entry *other = entries; other < entries + count; other++)
            if (other != named && strcmp(other->label.text, named->label.text) == 0) {
                named->detail = phrase_of("seed %s", json_text(setting_of(named->run, "seed")));
                if (other < named)
                    named->colour = other->colour;
            }
        colours += named->colour == colours;
    }
}
