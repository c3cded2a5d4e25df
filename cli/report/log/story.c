#include "report/log/story.h"

#include <math.h>

#include "report/log/room.h"

const char *const notice_names[NOTICE_KINDS] = {"reload", "resume", "refusal", "fallback",
                                                "warning"};

void story_put(story *self, series_set *set, const char *name, double x, double y) {
    if (!isnan(x) && !series_set_put(set, name, (point){x, isfinite(y) ? y : NAN}))
        self->out_of_memory = true;
}

void story_take(story *self, const record *source, const char *const *names, double step) {
    for (; *names; names++)
        story_put(self, &self->figures, *names, step, record_number(source, *names));
}

/* A table's numbers are named by their place in it, as "sizes.1" or "cut.low". */
static void take_logged(story *self, const char *prefix, json_value table, int depth) {
    json_reader members = members_of(table);
    json_value member;
    for (size_t index = 1; members_next(&members, &member); index++) {
        phrase name = phrase_of("%s", prefix);
        phrase_add(&name, ".",
                   table.type == JSON_ARRAY ? phrase_of("%zu", index).text
                                            : value_key(member).text);
        if (member.type == JSON_BOOLEAN)
            story_put(self, &self->by_script, name.text, self->now.step, *member.text.at == 't');
        else if (member.type == JSON_NUMBER || member.type == JSON_NULL)
            story_put(self, &self->by_script, name.text, self->now.step, value_number(member));
        else if (depth > 1)
            take_logged(self, name.text, member, depth - 1);
    }
}

void story_move(story *self, const record *event, moment when) {
    self->now = when;
    self->latest = event->text;
    self->notices_placed = self->notice_count;
}

void story_decide(story *self, const record *event, moment when) {
    self->jumbled |= self->begun && when.step < self->now.step;
    self->begun = true;
    self->done = false;
    for (size_t i = self->notices_placed; i < self->notice_count; i++)
        if (self->notices[i].early)
            self->notices[i].when = when;
    story_move(self, event, when);
    const json_value logged = record_get(event, "log");
    self->logged = logged.text;
    take_logged(self, "", logged, 3);
}

void story_note(story *self, notice added) {
    notice *notices = room_for_one_more(self->notices, self->notice_count, sizeof *notices);
    if (!notices) {
        self->out_of_memory = true;
        return;
    }
    notices[self->notice_count++] = added;
    self->notices = notices;
}

void story_resume(story *self, const record *event, moment when) {
    story_note(self, (notice){NOTICE_RESUME, when, event->text, .reached = self->now.step});
    series_set_drop_after(&self->figures, when.step);
    series_set_drop_after(&self->parts, when.step);
    series_set_drop_after(&self->by_script, when.step);
    series_set_drop_after(&self->by_host, when.cost);
    if (!self->begun)
        self->script = event->text;
    self->begun = true;
    self->done = record_number(event, "progress") == 1;
    story_move(self, event, when);
}

const series *story_figure(const story *self, const char *name) {
    return series_set_get(&self->figures, name);
}

double story_setting(const story *self, const char *name) {
    return value_number(member_of(self->settings, name));
}

void story_free(story *self) {
    series_set_free(&self->figures);
    series_set_free(&self->parts);
    series_set_free(&self->by_script);
    series_set_free(&self->by_host);
    free(self->notices);
}
