/* Iterative sampling and filtering, from Yao et al., "OmniBal: Towards Fast Instruct-tuning for
 * Vision-Language Models via Omniverse Computation Balance", 2024. */
#include "pack/methods.h"

enum {
    ROUNDS = 50,
    TOKENS_TO_SPARE = 128
};

/* Fills packs in order, and moves the pieces of those that are kept out of the run. */
static bh_piece_run filter(bh_packs *packs, bh_piece_run run, bool keep_all) {
    bh_piece *pieces = packs->pieces;
    const size_t end = run.first + run.count;
    for (size_t next = run.first; next < end;) {
        const size_t first = next;
        bh_load load = {0};
        while (next < end && bh_load_fits(bh_load_plus(load, bh_load_of(&pieces[next])), run.limit))
            load = bh_load_plus(load, bh_load_of(&pieces[next++]));
        if (!keep_all && load.tiles < run.limit.tiles &&
            load.tokens < run.limit.tokens - TOKENS_TO_SPARE)
            continue;
        bh_pack *pack = bh_packs_begin(packs, run.group);
        for (size_t i = first; i < next; i++, run.first++, run.count--) {
            const bh_piece kept = pieces[i];
            pieces[i] = pieces[run.first];
            pieces[run.first] = kept;
            bh_pack_add(pack, pieces, run.first);
        }
    }
    return run;
}

void bh_pack_isf(bh_packs *packs, bh_piece_run run) {
    for (int round = 1; round <= ROUNDS; round++) {
        run = filter(packs, run, round == ROUNDS);
        bh_shuffle(&packs->draws, packs->pieces + run.first, run.count, sizeof(bh_piece));
    }
}
