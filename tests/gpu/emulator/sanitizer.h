/* What AddressSanitizer has to be told about the emulator's stacks and memory. */
#ifndef BH_TESTS_EMULATOR_SANITIZER_H
#define BH_TESTS_EMULATOR_SANITIZER_H

#ifdef EMULATOR_UNDER_ASAN
#include <sanitizer/asan_interface.h>

#define STACK_LEAVING(frames, stack, bytes) __sanitizer_start_switch_fiber(frames, stack, bytes)
/* Also tells where the stack that was left lies. */
#define STACK_ENTERED(frames, stack, bytes) __sanitizer_finish_switch_fiber(frames, stack, bytes)
#define FORBID(start, bytes) __asan_poison_memory_region(start, bytes)
#define ALLOW(start, bytes) __asan_unpoison_memory_region(start, bytes)
#else
#define STACK_LEAVING(frames, stack, bytes) ((void)(frames))
#define STACK_ENTERED(frames, stack, bytes) ((void)(frames))
#define FORBID(start, bytes) ((void)0)
#define ALLOW(start, bytes) ((void)0)
#endif

#endif
