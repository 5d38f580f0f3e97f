/* Writing a file so that it is either complete or as it was. */
#ifndef TOOLS_OUTPUT_H
#define TOOLS_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

/* Exits with the cause if the file could not be written, so that this is known in time. */
void output_check(const char *path);

/* Says the cause if it fails. */
bool output_write(const char *path, void (*write)(FILE *out));

#endif
