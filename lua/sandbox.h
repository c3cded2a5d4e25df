/* One run of a script, in an interpreter of its own, within limits of time and memory.
 *
 * The interpreter lasts for that run only. So a script's failure leaves nothing behind, and nothing
 * but ctx.state can carry over to the next plan, which is what makes a resumed run exact.
 *
 * In this folder, any function that takes a lua_State may raise a Lua error. */
#ifndef BH_LUA_SANDBOX_H
#define BH_LUA_SANDBOX_H

#include <lauxlib.h>
#include <lua.h>
#include <stdatomic.h>

#include "lua/reserve.h"
#include "policy/call.h"

/* The chunk name of every script. LuaJIT would cut a long path short, so messages get the real name
 * on their way out. */
#define BH_CHUNK "policy"
#define BH_RUNTIME_CHUNK "billhook"

/* Why a script must stop. Once set it stays, so that pcall cannot swallow it. */
typedef enum bh_halt {
    BH_RUNNING,
    BH_INTERRUPTED,
    BH_TIME_LIMIT,
    BH_MEMORY_LIMIT,
    BH_NO_MEMORY
} bh_halt;

typedef struct bh_sandbox {
    lua_State *L;
    const bh_script_call *call;
    void *job;
    bh_status blame; /* what a Lua error counts as, at this point of the run */
    int line;        /* the script's line as last seen; 0 for none */
    _Atomic bh_halt halt;
    double deadline;      /* on bh_clock */
    uintptr_t stack_base; /* where the C stack stood when the run began */

    uint64_t draws;       /* keys handed out to primitives */
    bh_key stream;        /* for math.random */
    uint64_t stream_used; /* its counter */

    bh_heap_guard outer_guard;
    bh_reserve reserve;
    size_t heap_before;
    size_t collect_at; /* bytes in use */
    size_t urgent_at;
    int hungry_line; /* where a collection was last urgent; 0 for nowhere */
} bh_sandbox;

/* Calls `body` in a new interpreter, where bh_sandbox_of(L)->job is `job`. */
bh_status bh_sandbox_run(const bh_script_call *call, lua_CFunction body, void *job,
                         bh_error *error);

bh_sandbox *bh_sandbox_of(lua_State *L);

/* Raises an error if the script must stop. scripts/deps/luajit.sh puts calls of this into LuaJIT's
 * string and table libraries, where no hook runs. */
void bh_sandbox_check(lua_State *L);

/* Lua cannot see how large columns are, so their makers ask for a collection when one is due. */
void bh_sandbox_tidy(lua_State *L);

/* Remembers the script's current line. A failure in `return plan:thin(...)` needs that, because the
 * tail call has taken the script's frame away. */
void bh_sandbox_note_line(lua_State *L);

/* Raises an error, to which the script's name and line will be added. */
_Noreturn void bh_raise(lua_State *L, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns a primitive's result, or halts the script if it is NULL for lack of memory. */
void *bh_need(lua_State *L, void *result) __attribute__((returns_nonnull));
void bh_need_done(lua_State *L, bool done);

#endif
