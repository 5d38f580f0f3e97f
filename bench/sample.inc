if HAVE_GPERFTOOLS
bench_programs += bench/sample
endif
bench_scripts += bench/sample.sh
bench_sample_CPPFLAGS = $(BENCH_CPPFLAGS)
bench_sample_CFLAGS = $(BENCH_CFLAGS)
bench_sample_LDADD = $(BENCH_LDADD) -lprofiler
bench_sample_LDFLAGS = $(BENCH_LINK_FLAGS)
