#include "embedded.h"

#define EMBED(name, path)                           \
    __asm__(".pushsection .rodata\n"                \
            ".global " #name "\n" #name ":\n"       \
            ".incbin \"" CLI_FOLDER "/" path "\"\n" \
            ".byte 0\n"                             \
            ".popsection")

EMBED(starter_lua, "commands/starter.lua");
EMBED(probes_lua, "check/probes.lua");
EMBED(report_css, "report/report.css");
EMBED(report_js, "report/report.js");
