#include "report/draw/notices.h"

#include "report/kinds/kind.h"
#include "report/naming.h"

enum {
    SLOTS = 24, /* notices that are closer than this share of a chart share a mark */
    LISTED = 12 /* of each kind, from either end of the run */
};

static phrase describe(const run_log *run, const notice *what) {
    const char *step = run->kind->step;
    phrase text = {{0}};
    if (what->kind == NOTICE_RELOAD) {
        text = phrase_of("%s", member_text(what->detail, "policy"));
        phrase_add(&text, " with ", name_params(what->detail).text);
        phrase_add(&text, " ", "took over");
    } else if (what->kind != NOTICE_RESUME) {
        text = phrase_of("%s", json_text(what->detail));
    } else {
        const char *path = member_text(what->detail, "path");
        text = phrase_of("from %s", *path ? path : "a checkpoint in memory");
        if (what->reached > what->when.step)
            phrase_add(&text, "; ",
                       phrase_of("the run had reached %s %s, and went back", step,
                                 phrase_number(what->reached, UNIT_COUNT).text)
                           .text);
    }
    return text;
}

static phrase when_of(const run_log *run, const notice *what) {
    return phrase_of("%s %s", run->kind->step, phrase_number(what->when.step, UNIT_COUNT).text);
}

/* The first notice of each kind that falls on one mark. */
typedef struct slot {
    const notice *first[NOTICE_KINDS];
    size_t count;
    double place;
} slot;

static void draw_mark(const canvas *page, const run_log *run, const slot *shared) {
    size_t unsaid = shared->count;
    html(page, "<div class=\"mark\" style=\"left:%g%%\"><span data-tip=\"", shared->place);
    for (notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
        if (shared->first[kind]) {
            html(page, "%s%s in %s: %s", unsaid-- < shared->count ? "\n" : "", notice_names[kind],
                 when_of(run, shared->first[kind]).text, describe(run, shared->first[kind]).text);
        }
    if (unsaid > 0)
        html(page, "\nand %zu more", unsaid);
    html(page, "\">");
    for (notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
        if (shared->first[kind])
            html(page, "<i class=\"sign %s\"></i>", notice_names[kind]);
    html(page, "</span></div>");
}

void draw_marks(const canvas *page, const run_log *run, const ruler *x, bool by_cost) {
    slot slots[SLOTS + 1] = {0};
    for (size_t i = 0; i < run->notice_count; i++) {
        const notice *each = &run->notices[i];
        const double place = ruler_place(x, by_cost ? each->when.cost : each->when.step);
        slot *shared = &slots[(size_t)(place * SLOTS / 100)];
        const bool outweighs_warnings = each->kind != NOTICE_WARNING && !shared->first[each->kind];
        if (shared->count++ == 0 || outweighs_warnings)
            shared->place = place;
        if (!shared->first[each->kind])
            shared->first[each->kind] = each;
    }
    for (size_t i = 0; i <= SLOTS; i++)
        if (slots[i].count > 0)
            draw_mark(page, run, &slots[i]);
}

static void count_kinds(const run_log *run, size_t counts[NOTICE_KINDS]) {
    for (size_t i = 0; i < run->notice_count; i++)
        counts[run->notices[i].kind]++;
}

void draw_notice_list(const canvas *page, const run_log *run) {
    if (run->notice_count == 0)
        return;
    size_t counts[NOTICE_KINDS] = {0};
    size_t seen[NOTICE_KINDS] = {0};
    count_kinds(run, counts);
    html(page, "<div class=\"notices\"><h4>What happened</h4><ol>\n");
    for (size_t i = 0; i < run->notice_count; i++) {
        const notice *each = &run->notices[i];
        const char *name = notice_names[each->kind];
        const size_t index = seen[each->kind]++;
        if (index < LISTED || counts[each->kind] - index <= LISTED)
            html(page,
                 "<li><b><i class=\"sign %s\"></i>%s</b><small>%s</small><span>%s</span></li>\n",
                 name, name, when_of(run, each).text, describe(run, each).text);
        else if (index == LISTED)
            html(page, "<li class=\"omitted\">%s not listed</li>\n",
                 phrase_counted((double)(counts[each->kind] - index - LISTED), name).text);
    }
    html(page, "</ol></div>\n");
}

void draw_notice_counts(const canvas *page, const run_log *run) {
    size_t counts[NOTICE_KINDS] = {0};
    count_kinds(run, counts);
    for (notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
        if (counts[kind] > 0)
            html(page, "<span class=\"tally\"><i class=\"sign %s\"></i>%s</span> ",
                 notice_names[kind], phrase_counted((double)counts[kind], notice_names[kind]).text);
}
