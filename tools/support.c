#include "support.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <pcslot.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAY(format)                          \
    do {                                     \
        va_list arguments;                   \
        va_start(arguments, format);         \
        fputs("pcslot: ", stderr);           \
        vfprintf(stderr, format, arguments); \
        fputc('\n', stderr);                 \
        va_end(arguments);                   \
    } while (0)

void say(const char *format, ...)
{
    SAY(format);
}

void die(int status, const char *format, ...)
{
    SAY(format);
    exit(status);
}

void bad_usage(const char *format, ...)
{
    SAY(format);
    fputs("Try 'pcslot --help'.\n", stderr);
    exit(EXIT_TROUBLE);
}

void finish_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        die(EXIT_TROUBLE, "cannot write the output: %s", strerror(errno));
    exit(0);
}

int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    char all[32];
    snprintf(all, sizeof all, "+:h%s", letters);
    const char *word = argv[optind];
    int option = getopt_long(argc, argv, all, options, NULL);
    if (option == 'h')
        show_help();
    if (option == ':')
        bad_usage("%s needs a value", word);
    if (option == '?')
        bad_usage("%s has no option %s", argv[0], word);
    return option;
}

void *resize(void *block, size_t count, size_t size)
{
    block = reallocarray(block, count ? count : 1, size);
    if (!block)
        die(EXIT_TROUBLE, "out of memory");
    return block;
}

char *text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *result;
    int length = vasprintf(&result, format, arguments);
    va_end(arguments);
    if (length < 0)
        die(EXIT_TROUBLE, "out of memory");
    return result;
}

long parse_number(const char *what, const char *value, long min, long max)
{
    char *end;
    errno = 0;
    long number = strtol(value, &end, 10);
    if (!isdigit((unsigned char)*value) || *end || errno || number < min || number > max)
        bad_usage("%s must be a whole number from %ld to %ld, not '%s'", what, min, max, value);
    return number;
}

uint64_t parse_frequency(const char *value)
{
    long hertz = parse_number("the frequency", value, 1, NS_PER_SECOND / PCSLOT_MIN_INTERVAL);
    return NS_PER_SECOND / (uint64_t)hertz;
}
