#include "usage/params.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "usage/number.h"

static void write_string(FILE *json, const char *text, size_t length) {
    fputc('"', json);
    for (size_t i = 0; i < length; i++) {
        const unsigned char byte = (unsigned char)text[i];
        if (byte < ' ' || byte == '"' || byte == '\\')
            fprintf(json, "\\u%04x", byte);
        else
            fputc(byte, json);
    }
    fputc('"', json);
}

static void write_value(FILE *json, const char *text) {
    double number;
    if (parse_real(text, &number))
        fprintf(json, "%.17g", number); /* written afresh: JSON has no ".5" or "+1" */
    else if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        fputs(text, json);
    else
        write_string(json, text, strlen(text));
}

static bool is_set_again(const char *const *settings, size_t count, size_t index) {
    const size_t through_equals = strcspn(settings[index], "=") + 1;
    for (size_t later = index + 1; later < count; later++)
        if (strncmp(settings[index], settings[later], through_equals) == 0)
            return true;
    return false;
}

char *params_to_json(const char *const *settings, size_t count) {
    char *text = NULL;
    size_t length;
    FILE *json = open_memstream(&text, &length);
    if (!json)
        return NULL;

    const char *separator = "";
    fputc('{', json);
    for (size_t i = 0; i < count; i++) {
        if (is_set_again(settings, count, i))
            continue;
        const size_t name_length = strcspn(settings[i], "=");
        fputs(separator, json);
        write_string(json, settings[i], name_length);
        fputc(':', json);
        write_value(json, settings[i] + name_length + 1);
        separator = ",";
    }
    fputc('}', json);

    const bool written = !ferror(json);
    if (fclose(json) == 0 && written)
        return text;
    free(text);
    return NULL;
}
