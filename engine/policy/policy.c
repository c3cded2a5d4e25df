#include "policy/policy.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"

void bh_policy_close(bh_policy *policy) {
    bh_script_close(&policy->running);
    bh_script_close(&policy->pending);
    while (policy->earlier_count > 0)
        bh_script_close(&policy->earlier[--policy->earlier_count]);
}

void bh_policy_retire(bh_policy *policy) {
    bh_script *earlier = policy->earlier;
    if (policy->earlier_count == BH_MAX_EARLIER) {
        bh_script_close(&earlier[0]);
        memmove(earlier, earlier + 1, --policy->earlier_count * sizeof *earlier);
    }
    earlier[policy->earlier_count++] = policy->running;
    policy->running = (bh_script){0};
}

uint64_t bh_edit_mark(const bh_script *script, const char *params) {
    return bh_hash_string(bh_script_hash(script), params);
}

const bh_script *bh_policy_latest(const bh_policy *policy) {
    return policy->pending.text ? &policy->pending : &policy->running;
}

static bh_status compare_text(const bh_policy *policy, bh_heap *heap, const bh_script *read,
                              bh_edit *edit, bh_error *error) {
    if (bh_script_same_text(read, bh_policy_latest(policy))) {
        edit->kind = policy->refused ? BH_EDIT_UNDONE : BH_EDIT_NONE;
        return BH_OK;
    }
    edit->mark = bh_edit_mark(read, read->params);
    if (read->size == 0 || edit->mark == policy->refused)
        return BH_OK;
    BH_TRY(bh_script_copy(&edit->script, heap, read, error));
    edit->kind = BH_EDIT_FOUND;
    return BH_OK;
}

bh_status bh_policy_look(const bh_policy *policy, bh_heap *heap, bh_edit *edit, bh_error *error) {
    *edit = (bh_edit){.kind = BH_EDIT_NONE};
    bh_script read = *bh_policy_latest(policy);
    if (!read.path)
        return BH_OK;
    errno = 0;
    bh_status status =
        bh_file_read(heap, read.path, BH_MAX_SCRIPT_BYTES, &read.text, &read.size, &edit->problem);
    if (status == BH_OK) {
        status = compare_text(policy, heap, &read, edit, error);
        bh_free(read.text);
        return status;
    }
    if (status == BH_ERROR_MEMORY)
        return BH_FAIL_MEMORY(error, "reading the policy");
    if (errno != ENOENT) {
        edit->mark = bh_hash_string(0, edit->problem.message);
        edit->kind = edit->mark == policy->refused ? BH_EDIT_NONE : BH_EDIT_UNREADABLE;
    }
    return BH_OK;
}

void bh_put_policy(bh_writer *writer, const bh_policy *policy) {
    bh_put_word(writer, policy->origin.policy);
    bh_put_word(writer, policy->origin.params);
    bh_put_script(writer, &policy->running);
    bh_put_optional_script(writer, &policy->pending);
    bh_put_word(writer, policy->refused);
}

void bh_put_earlier(bh_writer *writer, const bh_policy *policy) {
    bh_put_word(writer, policy->earlier_count);
    for (size_t i = 0; i < policy->earlier_count; i++)
        bh_put_script(writer, &policy->earlier[i]);
}

void bh_get_policy(bh_reader *reader, bh_policy *policy) {
    policy->origin.policy = bh_get_word(reader);
    policy->origin.params = bh_get_word(reader);
    bh_get_script(reader, &policy->running);
    bh_get_optional_script(reader, &policy->pending);
    policy->refused = bh_get_word(reader);
}

void bh_get_earlier(bh_reader *reader, bh_policy *policy) {
    policy->earlier_count = bh_get_at_most(reader, BH_MAX_EARLIER);
    for (size_t i = 0; i < policy->earlier_count; i++)
        bh_get_script(reader, &policy->earlier[i]);
}
