/* Policies that several tests share. */
#ifndef BH_TESTS_SCRIPTS_H
#define BH_TESTS_SCRIPTS_H

/* Each random primitive and each reduction leaves its mark on this one's plans. */
#define EVERY_PRIMITIVE BH_SOURCE_DIR "/tests/support/every_primitive.lua"

#endif
