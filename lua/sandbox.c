#include "lua/sandbox.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "lua/advice.h"
#include "lua/json.h"
#include "lua/watchdog.h"

bh_sandbox *bh_sandbox_of(lua_State *L) {
    void *box = NULL;
    lua_getallocf(L, &box);
    return box;
}

void bh_sandbox_note_line(lua_State *L) {
    lua_Debug frame;
    for (int level = 0; lua_getstack(L, level, &frame); level++)
        if (lua_getinfo(L, "Sl", &frame) && strcmp(frame.source, "=" BH_CHUNK) == 0) {
            if (frame.currentline > 0)
                bh_sandbox_of(L)->line = frame.currentline;
            return;
        }
}

_Noreturn void bh_raise(lua_State *L, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    lua_pushstring(L, message);
    lua_error(L);
    __builtin_unreachable();
}

/* ---- Halting --------------------------------------------------------------------------------- */

static void collect(lua_State *L);

/* Runs before every instruction while it is set, so each pcall that catches the error is followed
 * by the error again. */
static void on_instruction(lua_State *L, lua_Debug *frame) {
    (void)frame;
    bh_sandbox *box = bh_sandbox_of(L);
    bh_sandbox_note_line(L);
    if (box->halt == BH_RUNNING) {
        box->hungry_line = box->line;
        lua_sethook(L, NULL, 0, 0);
        collect(L);
        return;
    }
    lua_pushboolean(L, false);
    lua_error(L);
}

/* Setting a hook is the one thing that LuaJIT allows at any moment, also from another thread. Its
 * build makes compiled loops look for one. */
static void interrupt(bh_sandbox *box) {
    if (box->L)
        lua_sethook(box->L, on_instruction, LUA_MASKCOUNT, 1);
}

static void halt(bh_sandbox *box, bh_halt reason) {
    bh_halt running = BH_RUNNING;
    atomic_compare_exchange_strong(&box->halt, &running, reason);
    interrupt(box);
}

static void on_tick(void *user) {
    bh_sandbox *box = user;
    if (box->halt == BH_INTERRUPTED || bh_interrupted(&box->call->limits))
        halt(box, BH_INTERRUPTED);
    else if (bh_clock() >= box->deadline)
        halt(box, BH_TIME_LIMIT);
}

void bh_sandbox_check(lua_State *L) {
    if (bh_sandbox_of(L)->halt != BH_RUNNING)
        bh_raise(L, "stopped");
}

void bh_need_done(lua_State *L, bool done) {
    if (done)
        return;
    halt(bh_sandbox_of(L), BH_NO_MEMORY);
    bh_raise(L, "out of memory");
}

void *bh_need(lua_State *L, void *result) {
    bh_need_done(L, result != NULL);
    return result;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static size_t bytes_used(const bh_sandbox *box) {
    return box->call->domain->heap->bytes - box->heap_before;
}

/* Collecting costs in proportion to Lua's own heap, so it is due once as much again has been
 * allocated. It is urgent halfway to the limit, so that garbage alone does not reach that. */
static void schedule_collection(bh_sandbox *box, size_t lua_bytes) {
    const size_t least = 1 << 20;
    const size_t used = bytes_used(box);
    const size_t limit = box->call->limits.bytes;
    const size_t room = used < limit ? limit - used : 0;
    box->urgent_at = used + (room / 2 > limit / 16 ? room / 2 : limit / 16);
    box->collect_at = used + (lua_bytes > least ? lua_bytes : least);
    if (box->collect_at > box->urgent_at)
        box->collect_at = box->urgent_at;
}

static void collect(lua_State *L) {
    lua_gc(L, LUA_GCCOLLECT, 0);
    schedule_collection(bh_sandbox_of(L), (size_t)lua_gc(L, LUA_GCCOUNT, 0) * 1024);
}

void bh_sandbox_tidy(lua_State *L) {
    const bh_sandbox *box = bh_sandbox_of(L);
    if (bytes_used(box) > box->collect_at)
        collect(L);
}

static bool allow_growth(void *user, size_t growth) {
    bh_sandbox *box = user;
    const size_t wanted = bytes_used(box) + growth;
    if (wanted > box->call->limits.bytes && box->L) {
        halt(box, BH_MEMORY_LIMIT);
        return false;
    }
    if (wanted > box->urgent_at)
        interrupt(box); /* an allocator may not collect, but a hook may */
    return !box->outer_guard.allow || box->outer_guard.allow(box->outer_guard.user, growth);
}

static void *allocate(void *user, void *block, size_t old_size, size_t new_size) {
    bh_sandbox *box = user;
    bool refused = false;
    void *moved = bh_reserve_resize(&box->reserve, block, old_size, new_size, &refused);
    if (refused)
        halt(box, BH_NO_MEMORY);
    if (refused && !moved)
        box->line = box->hungry_line; /* LuaJIT unwinds without a chance to look at the real one */
    return moved;
}

/* ---- Errors ---------------------------------------------------------------------------------- */

/* If the message starts with `chunk`, a line number and a colon, takes that off and gives the line.
 */
static int take_position(const char **message, const char *chunk) {
    const size_t length = strlen(chunk);
    if (strncmp(*message, chunk, length) != 0)
        return 0;
    char *end = NULL;
    const long line = strtol(*message + length, &end, 10);
    if (line < 0 || strncmp(end, ": ", 2) != 0)
        return 0;
    *message = end + 2;
    return (int)line;
}

/* Reads the error on top of the stack without allocating, since nothing protects this call. */
static const char *error_text(bh_sandbox *box) {
    if (lua_type(box->L, -1) != LUA_TSTRING)
        return "error() was called without a message";
    const char *message = lua_tostring(box->L, -1);
    take_position(&message, BH_RUNTIME_CHUNK ":");
    /* An error that was caught and raised again has several positions. The last is its origin. */
    for (int line; (line = take_position(&message, BH_CHUNK ":")) > 0;)
        box->line = line;
    return message;
}

static bh_status explain(bh_sandbox *box, bh_error *error) {
    const char *message = box->halt == BH_RUNNING ? error_text(box) : NULL;
    const char *name = box->call->script->name;
    char line[16] = "";
    if (box->line > 0)
        snprintf(line, sizeof line, ":%d", box->line);
    if (message)
        return BH_FAIL(error, box->blame, "%s%s: %s%s", name, line, message, bh_advice_on(message));
    if (box->halt == BH_INTERRUPTED)
        return BH_FAIL(error, BH_ERROR_INTERRUPTED, "%s%s: interrupted", name, line);
    if (box->halt == BH_TIME_LIMIT)
        return BH_FAIL(error, BH_ERROR_POLICY, "%s%s: stopped at the time limit of %g s", name,
                       line, box->call->limits.seconds);
    if (box->halt == BH_MEMORY_LIMIT)
        return BH_FAIL(error, BH_ERROR_POLICY, "%s%s: stopped at the memory limit of %.4g MiB",
                       name, line, (double)box->call->limits.bytes / (1 << 20));
    return BH_FAIL(error, BH_ERROR_MEMORY, "out of memory while running %s", name);
}

/* ---- Running --------------------------------------------------------------------------------- */

static int on_error(lua_State *L) {
    bh_sandbox_note_line(L);
    return 1;
}

static int enter(lua_State *L) {
    const lua_CFunction *body = lua_touserdata(L, 1);
    lua_pushcfunction(L, on_error);
    lua_pushcfunction(L, *body);
    return lua_pcall(L, 0, 0, -2) == 0 ? 0 : lua_error(L);
}

static bh_status run_watched(bh_sandbox *box, lua_CFunction body, bh_error *error) {
    box->deadline = bh_clock() + box->call->limits.seconds;
    bh_watchdog watchdog = {.tick = on_tick, .user = box};
    if (!bh_watchdog_start(&watchdog))
        return BH_FAIL(error, BH_ERROR_MEMORY, "cannot start the thread that times %s",
                       box->call->script->name);
    const bool returned = lua_cpcall(box->L, enter, &body) == 0;
    bh_watchdog_stop(&watchdog);
    on_tick(box); /* for a script that was over before the first */
    lua_sethook(box->L, NULL, 0, 0);
    return returned && box->halt == BH_RUNNING ? BH_OK : explain(box, error);
}

bh_status bh_sandbox_run(const bh_script_call *call, lua_CFunction body, void *job,
                         bh_error *error) {
    bh_heap *heap = call->domain->heap;
    bh_sandbox box = {
        .call = call,
        .job = job,
        .blame = BH_ERROR_POLICY,
        .stack_base = (uintptr_t)__builtin_frame_address(0),
        .outer_guard = heap->guard,
    };
    if (!bh_reserve_open(&box.reserve, heap))
        return BH_FAIL_MEMORY(error, "starting the interpreter");
    box.heap_before = heap->bytes;
    schedule_collection(&box, 0);
    heap->guard = (bh_heap_guard){allow_growth, &box};

    lua_State *L = lua_newstate(allocate, &box);
    bh_status status;
    if (L) {
        box.L = L;
        lua_State *outer = bh_json_use(L);
        status = run_watched(&box, body, error);
        box.L = NULL;
        bh_json_use(NULL);
        lua_close(L);
        bh_json_use(outer);
    } else {
        status = BH_FAIL_MEMORY(error, "starting the interpreter");
    }
    heap->guard = box.outer_guard;
    bh_reserve_close(&box.reserve);
    return status;
}
