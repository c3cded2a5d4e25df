#include <inttypes.h>
#include <stdlib.h>

#include "commands/commands.h"
#include "io/csv_output.h"
#include "io/lengths.h"
#include "message.h"
#include "printable.h"

/* ---- Flags ----------------------------------------------------------------------------------- */

typedef struct pack_options {
    bh_pack_config config; /* as far as flags fill it in */
    length_options input;
    word_list group_limits;
    int64_t batch;
    int64_t epoch;
    bool search;
} pack_options;

static const pack_options defaults = {
    .config = {.size = sizeof(bh_pack_config), .ranks = 1, .parts = 1},
    .batch = 4,
    .epoch = 1,
};

typedef struct group_limit {
    span name;
    int64_t tokens;
    int64_t tiles; /* 0 if it is not given */
} group_limit;

/* NAME=TOKENS or NAME=TOKENS,TILES, where the name may hold anything. */
static bool parse_group_limit(const char *text, group_limit *limit) {
    const char *equals = strrchr(text, '=');
    char tokens[48];
    if (!equals || snprintf(tokens, sizeof tokens, "%s", equals + 1) >= (int)sizeof tokens)
        return false;
    char *tiles = strchr(tokens, ',');
    if (tiles)
        *tiles++ = '\0';
    *limit = (group_limit){span_between(text, equals), 0, 0};
    return ordinal_type.parse(tokens, &limit->tokens) &&
           (!tiles || ordinal_type.parse(tiles, &limit->tiles));
}

static bool is_group_limit(const char *text, void *field) {
    (void)field;
    return parse_group_limit(text, &(group_limit){0});
}

static bool store_width(const char *text, void *field) {
    return int32_type.parse(text, field) && *(int32_t *)field >= 1;
}

static const flag_type group_limit_type = {"NAME=TOKENS or NAME=TOKENS,TILES",
                                           .parse = is_group_limit, .repeats = true};
static const flag_type width_type = {"a whole number from 1", .parse = store_width};

static const char *const methods[] = {
    [BH_PACK_TIGHT] = "tight", [BH_PACK_ISF] = "isf", [BH_PACK_PADDED] = "padded", NULL};
static const char *const orders[] = {[BH_ORDER_GROUP_RANDOM] = "group_random",
                                     [BH_ORDER_RANDOM] = "random",
                                     [BH_ORDER_LENGTH_GROUP] = "length_group",
                                     NULL};
static const char *const groupings[] = {
    [GROUP_BY_NOTHING] = "none", [GROUP_BY_SOURCE] = "source", [GROUP_BY_FILE] = "file", NULL};
static const flag_type method_type = {"tight, isf or padded", .choices = methods};
static const flag_type order_type = {"group_random, random or length_group", .choices = orders};
static const flag_type grouping_type = {"source, file or none", .choices = groupings};

#define PACK(member) OWN(pack_options, member)

static const flag flags[] = {
    {"--ranks", "N", &width_type, "the data-parallel ranks (default 1)", PACK(config.ranks)},
    {"--max-tokens", "T", &ordinal_type, "the most tokens in a pack", PACK(config.max_tokens)},
    {"--max-tiles", "V", &ordinal_type, "the most image tiles in a pack (default any)",
     PACK(config.max_tiles)},
    {"--search", "", &switch_type, "find the limits, with at most --max-tokens", PACK(search)},
    {"--batch", "B", &ordinal_type, "of the baseline, and what --search aims at (default 4)",
     PACK(batch)},
    {"--method", "NAME", &method_type, "tight (default), isf, or padded batches",
     PACK(config.method)},
    {"--order", "NAME", &order_type, "group_random (default), random or length_group",
     PACK(config.order)},
    {"--group-by", "WHAT", &grouping_type, "pack each source, or each file, apart",
     PACK(input.group_by)},
    {"--group", "NAME=T[,V]", &group_limit_type, "a group's own limits; may be repeated",
     PACK(group_limits)},
    {"--parts", "S", &width_type, "packs to a rank, for sequence parallelism (default 1)",
     PACK(config.parts)},
    {.table = seed_flags},
    {"--epoch", "K", &int64_type, "the epoch to print (default 1)", PACK(epoch)},
    {"--token-column", "NAME", &text_type, "the column of tokens (default token_num or tokens)",
     PACK(input.token_column)},
    {"--tile-column", "NAME", &text_type, "of tiles, or none (default vit_num or tiles)",
     PACK(input.tile_column)},
    {"--source-column", "NAME", &text_type, "of sources, or none (default source)",
     PACK(input.source_column)},
    {"--id-column", "NAME", &text_type, "of ids, or none (default id)", PACK(input.id_column)},
    {.table = text_flags},
    {0},
};

/* Whether none of the flags before a NULL is given. */
static bool goes_without(const options *opts, const char *what, const char *const *names) {
    for (; *names; names++)
        if (options_given(opts, *names))
            return FAIL("%s does not go with %s", *names, what);
    return true;
}

static bool check_flags(const options *opts) {
    const pack_options *own = opts->own;
    if (own->config.method == BH_PACK_PADDED)
        return goes_without(opts, "--method padded",
                            (const char *const[]){"--max-tokens", "--max-tiles", "--search",
                                                  "--group-by", "--group", "--parts", NULL});
    if (own->search)
        return goes_without(opts, "--search, which finds the limits",
                            (const char *const[]){"--max-tiles", "--group", NULL});
    if (own->group_limits.count && !own->input.group_by && options_given(opts, "--group-by"))
        return FAIL("--group does not go with --group-by none");
    return own->config.max_tokens || own->group_limits.count ||
           FAIL("'pack' needs --max-tokens T, or --search");
}

/* ---- Packing --------------------------------------------------------------------------------- */

typedef struct job {
    const pack_options *asked;
    lengths input;
    bh_pack_config config;
    int64_t *max_tokens; /* one for each group, or one without groups */
    int64_t *max_tiles;
    bh_packer *packer;
} job;

static bool set_group_limits(job *self) {
    const lengths *input = &self->input;
    for (size_t i = 0; i < self->asked->group_limits.count; i++) {
        group_limit limit = {0};
        parse_group_limit(self->asked->group_limits.items[i], &limit);
        const size_t group = lengths_find_group(input, limit.name);
        if (group == input->group_count)
            return FAIL("none of the %zu groups is named '%s'; the first is '%s'",
                        input->group_count, excerpt_of(limit.name).text, input->group_names[0]);
        self->max_tokens[group] = limit.tokens;
        self->max_tiles[group] = limit.tiles;
    }
    for (size_t i = 0; i < input->group_count && !self->asked->search; i++)
        if (!self->max_tokens[i] && !self->config.max_tokens)
            return FAIL("the group '%s' has no limit; give --max-tokens", input->group_names[i]);
    return true;
}

static bool configure(job *self, uint64_t seed) {
    const lengths *input = &self->input;
    bh_pack_config *config = &self->config;
    *config = self->asked->config;
    config->samples = (int64_t)input->samples;
    config->tokens = input->tokens;
    config->tiles = input->tiles;
    config->seed = seed;
    config->batch_size = config->method == BH_PACK_PADDED ? self->asked->batch : 0;
    if (config->max_tiles && !input->tiles)
        say("warning: no sample has tiles, so --max-tiles does nothing; see --tile-column");

    self->max_tokens = calloc(input->group_count + 1, sizeof *self->max_tokens);
    self->max_tiles = calloc(input->group_count + 1, sizeof *self->max_tiles);
    if (!self->max_tokens || !self->max_tiles)
        return FAIL("out of memory");
    if (!input->groups)
        return true;
    config->groups = input->groups;
    config->group_count = (int64_t)input->group_count;
    config->group_max_tokens = self->max_tokens;
    config->group_max_tiles = self->max_tiles;
    config->group_names = (const char *const *)input->group_names;
    return set_group_limits(self);
}

static bool open_packer(const bh_pack_config *config, bh_packer **packer) {
    bh_error error;
    return bh_packer_open(config, packer, &error) == BH_OK || FAIL("%s", error.message);
}

static bool check(const bh_packer *packer, bh_status status) {
    return status == BH_OK || FAIL("%s", bh_packer_error(packer)->message);
}

static bool print_group_limits(const char *group, int64_t tokens, int64_t tiles) {
    char *name = NULL;
    size_t size;
    FILE *stream = open_memstream(&name, &size);
    if (stream)
        shell_write_word(stream, group);
    if (!stream || fclose(stream) != 0 || !name) {
        free(name);
        return FAIL("out of memory");
    }
    if (tiles)
        say("found --group %s=%" PRId64 ",%" PRId64, name, tokens, tiles);
    else
        say("found --group %s=%" PRId64, name, tokens);
    free(name);
    return true;
}

/* Tells of the limits as the flags that would set them. */
static bool search(const job *self) {
    int64_t *tokens = self->max_tokens, *tiles = self->max_tiles;
    if (!check(self->packer, bh_packer_search(self->packer, self->asked->batch,
                                              self->config.max_tokens, tokens, tiles)))
        return false;
    if (!self->input.groups && tiles[0])
        say("found --max-tokens %" PRId64 " --max-tiles %" PRId64, tokens[0], tiles[0]);
    else if (!self->input.groups)
        say("found --max-tokens %" PRId64, tokens[0]);
    for (int64_t i = 0; i < self->config.group_count; i++)
        if (!print_group_limits(self->input.group_names[i], tokens[i], tiles[i]))
            return false;
    return true;
}

static bool measure_baseline(const job *self, bh_packing *baseline) {
    const bh_pack_config config = {
        .size = sizeof config,
        .samples = self->config.samples,
        .tokens = self->config.tokens,
        .tiles = self->config.tiles,
        .ranks = self->config.ranks,
        .method = BH_PACK_PADDED,
        .order = BH_ORDER_RANDOM,
        .batch_size = self->asked->batch,
        .seed = self->config.seed,
    };
    bh_packer *packer;
    const bool measured =
        open_packer(&config, &packer) &&
        check(packer, bh_packer_pack(packer, self->asked->epoch, NULL, 0, baseline));
    bh_packer_close(packer);
    return measured;
}

/* ---- The summary ----------------------------------------------------------------------------- */

static void print_row(const char *name, const bh_packing *packing) {
    fprintf(stderr, "%-21s %9" PRId64 " %8" PRId64 " %11.2f %7.4f %10.4f %11.4f\n", name,
            packing->packs, packing->steps, packing->mean_batch, packing->pad_ratio,
            packing->tile_dist_ratio, packing->token_dist_ratio);
}

static void summarise(const job *self, const bh_packing *packing, const bh_packing *baseline) {
    char name[48];
    fprintf(stderr, "%-21s %9s %8s %11s %7s %10s %11s\n", "", "packs", "steps", "mean batch", "pad",
            "tile dist", "token dist");
    snprintf(name, sizeof name, "%s, %s", methods[self->config.method], orders[self->config.order]);
    print_row(name, packing);
    snprintf(name, sizeof name, "random batches of %" PRId64, self->asked->batch);
    print_row(name, baseline);
    if (self->config.method != BH_PACK_PADDED)
        fprintf(stderr, "%-21s %9" PRId64 "\n", "lower bound", packing->lower_bound);

    if (packing->oversize > 0)
        say("warning: samples that exceed a limit get a pack of their own, and there are %" PRId64,
            packing->oversize);
    if (packing->empty_slots > 0)
        say("warning: there are too few samples for every rank at every step; slots left empty: "
            "%" PRId64,
            packing->empty_slots);
}

static bool pack(const options *opts, output *out) {
    job self = {.asked = opts->own};
    length_options reading = self.asked->input;
    if (!reading.group_by && self.asked->group_limits.count > 0)
        reading.group_by = GROUP_BY_SOURCE;

    bh_packing packing = BH_PACKING_INIT;
    bh_packing baseline = BH_PACKING_INIT;
    const bool packed =
        lengths_read(&self.input, opts->operands.items, opts->operands.count, &opts->text,
                     &reading) &&
        configure(&self, opts->config.seed) && measure_baseline(&self, &baseline) &&
        open_packer(&self.config, &self.packer) && (!self.asked->search || search(&self)) &&
        check(self.packer, bh_packer_pack(self.packer, self.asked->epoch, NULL, 0, &packing)) &&
        schedule_csv_write(self.packer, &self.config, &packing, &self.input.ids, out);
    if (packed)
        summarise(&self, &packing, &baseline);
    bh_packer_close(self.packer);
    free(self.max_tokens);
    free(self.max_tiles);
    lengths_free(&self.input);
    return packed;
}

const command pack_command = {
    .name = "pack",
    .synopsis = "FILE... --max-tokens T",
    .summary = "pack samples into balanced batches",
    .details = "Packs the samples whose lengths are in the FILEs, and prints one epoch as CSV,\n"
               "step,rank,id. The packs and ratios go to standard error, beside those of random\n"
               "batches. A FILE is a table, JSON, a .npy file, an OmniBal manifest, or -.",
    .operand = "a file of lengths",
    .operand_use = PATH_READ,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .flags = flags,
    .own_size = sizeof defaults,
    .own_defaults = &defaults,
    .check = check_flags,
    .run = pack,
};
