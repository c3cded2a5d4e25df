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

static story *begin(reading *log, const story_kind *kind, span start) {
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
        .settings = start,
        .script = start,
    };
    return &stories[all->count++];
}

/* The end of a log, as tail gives it, has no start event. */
static story *current(reading *log, const story_kind *kind) {
    story *found = latest_of(log, kind, log->all->count);
    return found ? found : begin(log, kind, span_of("{}"));
}

/* ---- Resuming -------------------------------------------------------------------------------- */

static bool agree(span a, span b, const char *const *names) {
    for (; *names; names++)
        if (!span_equals(member_of(a, *names).text, member_of(b, *names).text))
            return false;
    return true;
}

static bool has_run_script(const story *told, span event) {
    static const char *const script[] = {"script_hash", "params", NULL};
    for (size_t i = told->notice_count; i > 0; i--)
        if (told->notices[i - 1].kind == NOTICE_RELOAD &&
            agree(told->notices[i - 1].event, event, script))
            return true;
    return agree(told->script, event, script);
}

/* Events name no run, and a checkpoint that another rank saved has no event at all. */
static bool could_have_saved(const story *earlier, const story *fresh, const record *resume) {
    const story_kind *kind = fresh->kind;
    const double step = kind->locate(resume).step;
    const double witness = series_at(story_figure(earlier, kind->witness), step);
    return earlier->now.step >= step &&
           (isnan(witness) || witness == record_number(resume, kind->witness)) &&
           agree(earlier->settings, fresh->settings, kind->identity) &&
           has_run_script(earlier, resume->text);
}

/* Puts the run that saved the checkpoint in the place of the one that was opened to load it. */
static story *rejoin(reading *log, story *fresh, const record *resume) {
    story *stories = log->all->stories;
    story *earlier = fresh;
    do
        earlier = latest_of(log, fresh->kind, (size_t)(earlier - stories));
    while (earlier && fresh - earlier < RUNS_SEARCHED && !could_have_saved(earlier, fresh, resume));
    if (!earlier || fresh - earlier >= RUNS_SEARCHED)
        return fresh;

    for (size_t i = 0; i < fresh->notice_count; i++)
        story_note(earlier, fresh->notices[i]);
    earlier->settings = fresh->settings;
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

static bool hear_as(reading *log, const story_kind *kind, const char *name, const record *event) {
    if (is_named(name, kind, "start")) {
        begin(log, kind, event->text);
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
static bool tells_of_decision(const story_kind *kind, const record *warning) {
    const phrase message = record_phrase(warning, "message");
    const size_t length = strlen(kind->decision);
    return strncmp(message.text, kind->decision, length) == 0 &&
           strspn(message.text + length, " 0123456789") > 1;
}

/* A notice that names no kind of run goes to the one that spoke last. */
static void hear_notice(reading *log, notice_kind what, const record *event) {
    bool early = true;
    for (const story_kind *const *kind = story_kinds; *kind; kind++) {
        const bool afterwards = what == NOTICE_WARNING && tells_of_decision(*kind, event);
        if (afterwards || !isnan(record_number(event, (*kind)->decision))) {
            log->speaker = *kind;
            early = !afterwards;
        }
    }
    story *told = current(log, log->speaker);
    if (told)
        story_note(told, (notice){what, told->now, event->text, .early = early});
}

static void hear(reading *log, const record *event) {
    const phrase name = record_phrase(event, "event");
    for (const story_kind *const *kind = story_kinds; *kind; kind++)
        if (hear_as(log, *kind, name.text, event)) {
            log->speaker = *kind;
            return;
        }
    for (const story_kind *const *kind = story_kinds; *kind; kind++)
        for (notice_kind what = 0; what < NOTICE_KINDS; what++)
            if (is_named(name.text, *kind, notice_names[what]))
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
    record event;
    for (const char *at = skip_gap(text.at, end); at < end; at = skip_gap(at, end)) {
        if (record_read(&event, span_between(at, end))) {
            hear(&log, &event);
            at = span_end(event.text);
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
