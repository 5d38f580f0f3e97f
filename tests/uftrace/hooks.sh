#!/usr/bin/env bash
# Exceptions, our hooks and redirections on slots that uftrace hooks too, with code moving.
# shellcheck source=uftrace/common.sh
. "${0%/*}/common.sh"

need "${CXX%% *}"
traced_function=collect
build "$CXX" hooks -std=c++17 -O2 -pg "$here/hooks.cc"
for scenario in traced-destructor untraced-destructor return unhook throw throw-destructor redirect; do
    hooked ./hooks $scenario
    hooked --no-libcall ./hooks $scenario
done
hooked ./hooks jump
# Only with -e does uftrace let pthread_exit unwind.
for scenario in return throw redirect exit; do
    unhooked -e ./hooks $scenario
done
