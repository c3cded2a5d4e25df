#include "report/log/archive.h"

#include <math.h>

#include "io/document.h"
#include "message.h"
#include "report/kinds/kind.h"
#include "report/log/room.h"

enum {
    RUNS_SEARCHED = 1000 /* back from the latest, which keeps the time linear */
};

typedef struct reading {
    archive *all;
    const char *path;
    size_t first;              /* this log's first story */
    const story_kind *speaker; /* of the latest event */
    bool out_of_memory;
} reading;

/* ---- Whose event it is ----------------------------------------------------------------------- */

static story *latest_of(const reading *log, const story_kind *kind, size_t before) {
    for (size_t i = before; i > log->first && before - i < RUNS_SEARCHED; i--)
        if (log->all->stories[i - 1].kind == kind)
            return &log->all->stories[i - 1];
    return NULL;
}

static story *begin(reading *log, const story_kind *kind, json_object *start) {
    archive *all = log->all;
    story *stories = room_for_one_more(all->stories, all->count, sizeof *stories);
    if (!stories) {
        log->out_of_memory = true;
        return NULL;
    }
    all->stories = stories;
    stories[all->count] = (story){
        .kind = kind,
        .path = log->path,
        .settings = json_object_get(start),
        .script = json_object_get(start),
    };
    return &stories[all->count++];
}

/* The end of a log, as tail gives it, has no start event. */
static story *current(reading *log, const story_kind *kind) {
    story *found = latest_of(log, kind, log->all->count);
    return found ? found : begin(log, kind, NULL);
}

/* ---- Resuming -------------------------------------------------------------------------------- */

static bool agree(json_object *a, json_object *b, const char *const *names) {
    for (; *names; names++)
        if (!json_object_equal(json_member(a, *names), json_member(b, *names)))
            return false;
    return true;
}

static bool has_run_script(const story *told, json_object *event) {
    static const char *const script[] = {"script_hash", "params", NULL};
    for (size_t i = told->notice_count; i > 0; i--)
        if (told->notices[i - 1].kind == NOTICE_RELOAD &&
            agree(told->notices[i - 1].detail, event, script))
            return true;
    return agree(told->script, event, script);
}

/* Events name no run, and a checkpoint that another rank saved has no event at all. */
static bool could_have_saved(const story *earlier, const story *fresh, json_object *resume) {
    const story_kind *kind = fresh->kind;
    const double step = kind->locate(resume).step;
    const double witness = series_at(story_figure(earlier, kind->witness), step);
    return earlier->now.step >= step &&
           (isnan(witness) || witness == member_number(resume, kind->witness)) &&
           agree(earlier->settings, fresh->settings, kind->identity) &&
           has_run_script(earlier, resume);
}

/* Puts the run that saved the checkpoint in the place of the one that was opened to load it. */
static story *rejoin(reading *log, story *fresh, json_object *resume) {
    story *stories = log->all->stories;
    story *earlier = fresh;
    do
        earlier = latest_of(log, fresh->kind, (size_t)(earlier - stories));
    while (earlier && fresh - earlier < RUNS_SEARCHED && !could_have_saved(earlier, fresh, resume));
    if (!earlier || fresh - earlier >= RUNS_SEARCHED)
        return fresh;

    for (size_t i = 0; i < fresh->notice_count; i++)
        story_note(earlier, fresh->notices[i]);
    keep_event(&earlier->settings, fresh->settings);
    story_free(fresh);
    *fresh = *earlier;
    memmove(earlier, earlier + 1,
            (size_t)(stories + --log->all->count - earlier) * sizeof *earlier);
    return fresh - 1;
}

/* ---- Events ---------------------------------------------------------------------------------- */

static bool is_named(const char *name, const story_kind *kind, const char *what) {
    const size_t length = strlen(kind->prefix);
    return strncmp(name, kind->prefix, length) == 0 && strcmp(name + length, what) == 0;
}

static bool hear_as(reading *log, const story_kind *kind, const char *name, json_object *event) {
    if (is_named(name, kind, "start")) {
        begin(log, kind, event);
        return true;
    }
    if (is_named(name, kind, "resume")) {
        story *told = current(log, kind);
        if (told)
            story_resume(told->begun ? told : rejoin(log, told, event), event, kind->locate(event));
        return true;
    }
    for (const listener *each = kind->listeners; each->event; each++)
        if (strcmp(name, each->event) == 0) {
            story *told = current(log, kind);
            if (told)
                each->hear(told, event);
            return true;
        }
    return false;
}

/* Whether it starts as "epoch 3" does, which a warning about a decision that was made does. */
static bool tells_of_decision(const story_kind *kind, json_object *warning) {
    const char *message = member_text(warning, "message");
    const size_t length = strlen(kind->decision);
    return strncmp(message, kind->decision, length) == 0 &&
           strspn(message + length, " 0123456789") > 1;
}

/* A notice that names no kind of run goes to the one that spoke last. */
static void hear_notice(reading *log, notice_kind what, json_object *event) {
    bool early = true;
    for (const story_kind *const *kind = story_kinds; *kind; kind++) {
        const bool afterwards = what == NOTICE_WARNING && tells_of_decision(*kind, event);
        if (afterwards || !isnan(member_number(event, (*kind)->decision))) {
            log->speaker = *kind;
            early = !afterwards;
        }
    }
    story *told = current(log, log->speaker);
    json_object *detail =
        what == NOTICE_RELOAD || what == NOTICE_RESUME ? event : json_member(event, "message");
    if (told)
        story_note(told, (notice){what, told->now, detail, .early = early});
}

static void hear(reading *log, json_object *event) {
    const char *name = member_text(event, "event");
    for (const story_kind *const *kind = story_kinds; *kind; kind++)
        if (hear_as(log, *kind, name, event)) {
            log->speaker = *kind;
            return;
        }
    for (const story_kind *const *kind = story_kinds; *kind; kind++)
        for (notice_kind what = 0; what < NOTICE_KINDS; what++)
            if (is_named(name, *kind, notice_names[what]))
                hear_notice(log, what, event);
}

/* ---- Lines ----------------------------------------------------------------------------------- */

/* Besides line ends: what jq --slurp puts between events, and the zeros that a crash can leave. */
static const char *skip_gap(const char *at, const char *end) {
    while (at < end) {
        if (span_starts(span_between(at, end), BYTE_ORDER_MARK)) /* where two logs were joined */
            at += strlen(BYTE_ORDER_MARK);
        else if (strchr(" \t\r\n,[]", *at))
            at++;
        else
            break;
    }
    return at;
}

bool archive_read(archive *self, const char *path, span text) {
    reading log = {.all = self, .path = path, .first = self->count, .speaker = story_kinds[0]};
    const char *end = span_end(text);
    size_t skipped = 0;
    for (const char *at = skip_gap(text.at, end); at < end; at = skip_gap(at, end)) {
        span rest = {at, end - at < LONGEST_LINE ? (size_t)(end - at) : LONGEST_LINE};
        json_object *event = *at == '{' ? json_parse(&rest) : NULL;
        if (event) {
            hear(&log, event);
            json_object_put(event);
            at = rest.at;
            continue;
        }
        while (at < end && *at != '\n' && *at != '\r')
            at++;
        skipped += at < end; /* a last line without an end is still being written */
    }
    if (self->count > log.first) {
        self->logs++;
        self->skipped_lines += skipped;
    }
    for (size_t i = log.first; i < self->count; i++)
        log.out_of_memory |= self->stories[i].out_of_memory;
    return !log.out_of_memory || FAIL("out of memory while reading %s", path);
}

void archive_free(archive *self) {
    for (size_t i = 0; i < self->count; i++)
        story_free(&self->stories[i]);
    free(self->stories);
}
