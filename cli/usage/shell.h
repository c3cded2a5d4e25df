/* Words of a command that the user is invited to paste. */
#ifndef CLI_USAGE_SHELL_H
#define CLI_USAGE_SHELL_H

#include <stdio.h>

/* Writes it so that a shell takes it as one word of plain text. Control codes are shown as \xNN. */
void shell_write_word(FILE *stream, const char *word);

#endif
