/* What the parts of the pcslot command share: its subcommands, errors, memory and numbers. */
#ifndef TOOLS_SUPPORT_H
#define TOOLS_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As for env(1), these stand apart from what a command that was run usually gives. */
#define EXIT_TROUBLE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

#define NS_PER_SECOND 1000000000u

/* argv[0] is the subcommand's name. */
int run_main(int argc, char **argv);
int record_main(int argc, char **argv);
int buckets_main(int argc, char **argv);

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

PRINTF(1) void say(const char *format, ...);
PRINTF(2) _Noreturn void die(int status, const char *format, ...);
PRINTF(1) _Noreturn void bad_usage(const char *format, ...);
_Noreturn void show_help(void);
/* Exits, with an error if the standard output could not be written. */
_Noreturn void finish_output(void);

/* getopt_long for a subcommand. It stops at the first operand, and deals with --help and errors. */
struct option;
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* These exit if memory runs out. */
void *resize(void *block, size_t count, size_t size);
PRINTF(1) char *text(const char *format, ...);

/* A whole number from `min` to `max`, or a usage error about `what`. */
long parse_number(const char *what, const char *value, long min, long max);
/* The interval for a frequency option. */
uint64_t parse_frequency(const char *value);

#endif
