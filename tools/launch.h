/* Running a command with a module preloaded. Each function exits with the cause if it fails. */
#ifndef TOOLS_LAUNCH_H
#define TOOLS_LAUNCH_H

/* The path of a command, once it is known to be one that the loader would preload into. */
char *find_command(const char *name);

/* Adds one of the library's modules to the end of LD_PRELOAD. */
void preload(const char *module);

/* Reports that exec has failed with `error`. */
_Noreturn void cannot_run(const char *name, int error);

#endif
