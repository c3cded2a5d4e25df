/* Iterative sampling and filtering, from Yao et al., "OmniBal: Towards Fast Instruct-tuning for
 * Vision-Language Models via Omniverse Computation Balance", 2024. */
#include "pack/methods.h"

enum {
    ROUNDS = 50,
    TOKENS_TO_SPARE = 128
};

/* Fills packs in order, and moves the pieces of those that are kept out of the lot. */
static bh_lot filter(bh_packs *packs, bh_lot lot, bool keep_all) {
    bh_piece *pieces = packs->pieces;
    const size_t end = lot.first + lot.count;
    for (size_t next = lot.first; next < end;) {
        const size_t first = next;
        bh_load load = {0};
        while (next < end && bh_load_fits(bh_load_plus(load, bh_load_of(&pieces[next])), lot.limit))
            load = bh_load_plus(load, bh_load_of(&pieces[next++]));
        if (!keep_all && load.tiles < lot.limit.tiles &&
            load.tokens < lot.limit.tokens - TOKENS_TO_SPARE)
            continue;
        bh_pack *pack = bh_packs_begin(packs, lot.group);
        for (size_t i = first; i < next; i++, lot.first++, lot.count--) {
            const bh_piece kept = pieces[i];
            pieces[i] = pieces[lot.first];
            pieces[lot.first] = kept;
            bh_pack_add(pack, pieces, lot.first);
        }
    }
    return lot;
}

void bh_pack_isf(bh_packs *packs, bh_lot lot) {
    for (int round = 1; round <= ROUNDS; round++) {
        lot = filter(packs, lot, round == ROUNDS);
        bh_shuffle(&packs->dice, packs->pieces + lot.first, lot.count, sizeof(bh_piece));
    }
}
