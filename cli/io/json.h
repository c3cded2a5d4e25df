/* Picks values out of a JSON object, to show them. */
#ifndef CLI_IO_JSON_H
#define CLI_IO_JSON_H

/* A member's value as text, for the caller to free: a string without its quotes and escapes, and
 * anything else as it stands. It is empty for null or no such member. NULL means no memory. */
char *json_member(const char *object, const char *name);

/* Walks a list of objects: gives the first for the list itself, the next for one, or NULL. */
const char *json_next_object(const char *at);

#endif
