bench_scripts += bench/code.sh
bench_programs += bench/code
bench_code_SOURCES = bench/code.cc
bench_code_CPPFLAGS = $(BENCH_CPPFLAGS)
bench_code_LDADD = $(BENCH_LDADD)
bench_code_LDFLAGS = $(BENCH_LINK_FLAGS)
