bench_scripts += bench/hook.sh
bench_programs += bench/hook bench/hook_traced
EXTRA_DIST += bench/hook_xray.c

bench_hook_SOURCES = bench/hook.c bench/hook_work.h
bench_hook_CPPFLAGS = $(BENCH_CPPFLAGS)
bench_hook_CFLAGS = $(BENCH_CFLAGS)
bench_hook_LDADD = libpcslot-mcount.la $(BENCH_LDADD)
bench_hook_LDFLAGS = $(BENCH_LINK_FLAGS)

# -pg stays away from the linker, where it would start gprof's timer.
bench_hook_traced_SOURCES = bench/hook_traced.c bench/hook_work.h
bench_hook_traced_CPPFLAGS = $(BENCH_CPPFLAGS) -pg
bench_hook_traced_LDADD = $(BENCH_LDADD)
bench_hook_traced_LDFLAGS = $(BENCH_LINK_FLAGS)
