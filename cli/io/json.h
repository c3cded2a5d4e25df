/* Picks values out of the JSON that the engine writes, which is valid and has no white space. */
#ifndef CLI_IO_JSON_H
#define CLI_IO_JSON_H

/* A member's value as text, for the caller to free: a string without its quotes and escapes, and
 * anything else as it stands. It is empty for null or no such member. NULL means no memory. */
char *json_member(const char *object, const char *name);

#endif
