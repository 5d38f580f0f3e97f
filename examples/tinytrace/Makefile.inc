if X86_64_POSIX
# -rpath makes libtool build a shared object, although it is not installed.
noinst_LTLIBRARIES += examples/tinytrace/tinytrace.la
examples_tinytrace_tinytrace_la_SOURCES = examples/tinytrace/tinytrace.c
examples_tinytrace_tinytrace_la_LIBADD = libpcslot-mcount.la libpcslot.la
examples_tinytrace_tinytrace_la_LDFLAGS = -module -avoid-version -shared -rpath $(libdir)
endif
