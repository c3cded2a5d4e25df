#include "report/draw/notices.h"
#include "report/kinds/kind.h"
#include "report/sections.h"

/* The names of the host's values, over all the runs. */
typedef struct value_names {
    const char *items[MOST_VALUE_CHARTS];
    size_t count;
} value_names;

static value_names gather_names(const entry *entries, size_t count) {
    value_names names = {0};
    for (const entry *listed = entries; listed < entries + count; listed++)
        for (size_t i = 0; i < listed->run->by_host.count && names.count < MOST_VALUE_CHARTS; i++) {
            const char *name = listed->run->by_host.items[i]->name;
            bool known = false;
            for (size_t before = 0; before < names.count; before++)
                known |= strcmp(names.items[before], name) == 0;
            if (!known)
                names.items[names.count++] = name;
        }
    return names;
}

static void draw_row(const canvas *page, const entry *listed, const value_names *names) {
    const run_log *run = listed->run;
    const phrase settings = name_settings(run);
    html(page, "<tr><th scope=\"row\"><a href=\"#run-%zu\">", listed->number);
    draw_run_name(page, listed);
    html(page, "</a></th><td class=\"words\" data-column=\"Setting\">%s</td>", settings.text);
    for (const fact *each = run->kind->facts; each->label; each++)
        html(page, "<td data-column=\"%s\">%s</td>", each->label, each->format(run).text);
    for (size_t i = 0; i < names->count && i < MOST_VALUE_FACTS; i++) {
        const double last = series_last(series_set_get(&run->by_host, names->items[i]));
        html(page, "<td data-column=\"Last %s\">%s</td>", names->items[i],
             phrase_number(last, UNIT_PLAIN).text);
    }
    html(page, "<td class=\"words\" data-column=\"Notices\">");
    draw_notice_counts(page, run);
    html(page, "</td></tr>\n");
}

static void draw_table(const canvas *page, const entry *entries, size_t count,
                       const value_names *names) {
    html(page, "<div class=\"runs\"><table><thead><tr><th class=\"words\">Run</th>"
               "<th class=\"words\">Setting</th>");
    for (const fact *each = entries->run->kind->facts; each->label; each++)
        html(page, "<th>%s</th>", each->label);
    for (size_t i = 0; i < names->count && i < MOST_VALUE_FACTS; i++)
        html(page, "<th>Last %s</th>", names->items[i]);
    html(page, "<th class=\"words\">Notices</th></tr></thead><tbody>\n");
    for (size_t i = 0; i < count; i++)
        draw_row(page, &entries[i], names);
    html(page, "</tbody></table></div>\n");
}

static void overlay(const canvas *page, chart *drawn, const entry *entries, size_t count,
                    const char *name) {
    for (const entry *listed = entries; listed < entries + count; listed++) {
        const series_set *set = drawn->by_cost ? &listed->run->by_host : &listed->run->figures;
        chart_add(drawn, (trace){listed->label.text, series_set_get(set, name),
                                 .colour = listed->colour, .detail = listed->detail.text});
    }
    chart_draw(page, drawn);
}

void draw_comparison(const canvas *page, const entry *entries, size_t count) {
    const run_kind *kind = entries->run->kind;
    const value_names names = gather_names(entries, count);
    draw_table(page, entries, count, &names);
    html(page, "<div class=\"charts%s\">\n", names.count > 0 ? " led" : "");
    for (size_t i = 0; i < names.count; i++) {
        chart drawn = {.title = names.items[i], .x = kind->cost, .by_cost = true};
        overlay(page, &drawn, entries, count, names.items[i]);
    }
    for (const comparison *each = kind->comparisons; each->title; each++) {
        chart drawn = {.title = each->title, .x = {kind->step, .unit = UNIT_COUNT}, .y = each->y};
        overlay(page, &drawn, entries, count, each->figure);
    }
    html(page, "</div>\n");
}
