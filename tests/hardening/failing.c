/* usage: failing [SCENARIO]. Without one, it lists them. */
#include "scenarios.h"

static const struct scenario scenarios[] = {
    {"code", code_scenario, false},
    {"walk", walk_scenario, false},
    {"relocation", relocation_scenario, false},
    {"resolver", resolver_scenario, false},
    {"hook", hook_scenario, false},
    {"watermark", watermark_scenario, false},
    {"world", world_scenario, false},
    {"session", session_scenario, false},
    {"file", file_scenario, false},
    {"setting", setting_scenario, true},
    {"sampler", sampler_scenario, false},
    {"bucket", bucket_scenario, false},
    {"other-process", other_process_scenario, false},
    {"short-nops", short_nops_scenario, false},
    {"long-nops", long_nops_scenario, false},
};

int main(int argc, char **argv)
{
    map_arena();
    if (argc == 2)
        return run_scenario(scenarios, COUNT(scenarios), argv[1]);
    for (size_t i = 0; i < COUNT(scenarios); i++)
        puts(scenarios[i].name);
    return 0;
}
