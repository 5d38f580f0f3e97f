# A script here is a test too: without --full it runs briefly, and checks results but no times.
bench_scripts = bench/walk.sh bench/collector.sh
EXTRA_DIST += $(bench_scripts)
TESTS += $(bench_scripts)

BENCH_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests
BENCH_CFLAGS = $(AM_CFLAGS) -fomit-frame-pointer
BENCH_LDADD = bench/libbench.la libpcslot.la
BENCH_LINK_FLAGS = -no-install -pthread

check_LTLIBRARIES += bench/libbench.la
bench_libbench_la_SOURCES = bench/bench.c bench/bench.h bench/frames.c
bench_libbench_la_CPPFLAGS = $(BENCH_CPPFLAGS)
bench_libbench_la_CFLAGS = $(BENCH_CFLAGS)

bench_programs = bench/traced
bench_traced_CPPFLAGS = $(BENCH_CPPFLAGS)
bench_traced_CFLAGS = $(AM_CFLAGS) -pg
bench_traced_LDADD = $(BENCH_LDADD)
bench_traced_LDFLAGS = $(BENCH_LINK_FLAGS)

if HAVE_LIBUNWIND
bench_programs += bench/walk
endif
bench_walk_CPPFLAGS = $(BENCH_CPPFLAGS) $(LIBUNWIND_CFLAGS)
bench_walk_CFLAGS = $(BENCH_CFLAGS)
bench_walk_LDADD = $(BENCH_LDADD) -lgcc_s $(LIBUNWIND_LIBS)
bench_walk_LDFLAGS = $(BENCH_LINK_FLAGS)

bench_programs += bench/relocate
bench_relocate_CPPFLAGS = $(BENCH_CPPFLAGS)
bench_relocate_LDADD = $(BENCH_LDADD)
bench_relocate_LDFLAGS = $(BENCH_LINK_FLAGS)

bench_programs += bench/rescan
bench_rescan_CPPFLAGS = $(BENCH_CPPFLAGS)
bench_rescan_CFLAGS = $(BENCH_CFLAGS)
bench_rescan_LDADD = $(BENCH_LDADD)
bench_rescan_LDFLAGS = $(BENCH_LINK_FLAGS)

if HAVE_BOEHM
bench_programs += bench/stop
endif
bench_stop_CPPFLAGS = $(BENCH_CPPFLAGS)
bench_stop_LDADD = $(BENCH_LDADD) -lgc
bench_stop_LDFLAGS = $(BENCH_LINK_FLAGS)

include bench/hooks.inc
include bench/sample.inc
include bench/events.inc

check_PROGRAMS += $(bench_programs)

.PHONY: bench
bench: all
	@$(MAKE) $(AM_MAKEFLAGS) $(bench_programs) >/dev/null
	@grep -m1 'model name' /proc/cpuinfo || true
	@for script in $(bench_scripts); do bash $(top_srcdir)/$$script --full || exit; done
