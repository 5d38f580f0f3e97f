/* pcslot run: becomes the command, with the compatibility layer preloaded. */
#include "launch.h"
#include "support.h"

#include <errno.h>
#include <getopt.h>
#include <unistd.h>

int run_main(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    next_option(argc, argv, "", options);
    if (optind == argc)
        bad_usage("run needs a command");
    char *path = find_command(argv[optind]);
    preload("libpcslot-v8.so");
    execvp(path, argv + optind);
    cannot_run(argv[optind], errno);
}
