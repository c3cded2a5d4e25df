// The header from C++. Both Lua's errors and C++'s exceptions use the system's unwinder, so this
// host also checks that a script's error comes back as a status.
#include <billhook.h>

#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

namespace {

using Pruner = std::unique_ptr<bh_pruner, decltype(&bh_pruner_close)>;

constexpr int64_t samples = 100;

bh_plan first_plan(const char *source) {
    bh_config config = BH_CONFIG_INIT;
    config.samples = samples;
    config.epochs = 1;
    config.policy = "host.lua";
    config.policy_source = source;

    bh_pruner *opened;
    bh_error error;
    if (bh_pruner_open(&config, &opened, &error) != BH_OK)
        throw std::runtime_error(error.message);
    Pruner pruner(opened, bh_pruner_close);

    bh_plan plan = BH_PLAN_INIT;
    if (bh_pruner_plan(pruner.get(), &plan) != BH_OK)
        throw std::runtime_error(bh_pruner_error(pruner.get())->message);
    return plan;
}

} // namespace

int main() {
    if (first_plan("return { plan = function(ctx) return ctx:all() end }").kept != samples)
        return 1;
    try {
        first_plan("return { plan = function() error('on purpose') end }");
    } catch (const std::runtime_error &failure) {
        std::cout << failure.what() << '\n';
        return std::string(failure.what()).find("on purpose") == std::string::npos;
    }
    return 1;
}
