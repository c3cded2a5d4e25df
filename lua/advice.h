/* What to write instead, for the errors that LuaJIT words itself and no metamethod can catch. */
#ifndef BH_LUA_ADVICE_H
#define BH_LUA_ADVICE_H

/* Text to append to the message; empty if there is none. */
const char *bh_advice_on(const char *message);

#endif
