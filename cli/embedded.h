/* Text files that are compiled into the command, each with a NUL after it. */
#ifndef CLI_EMBEDDED_H
#define CLI_EMBEDDED_H

extern const char starter_lua[]; /* commands/starter.lua */
extern const char probes_lua[];  /* check/probes.lua */
extern const char report_css[];  /* report/report.css */
extern const char report_js[];   /* report/report.js */

#endif
