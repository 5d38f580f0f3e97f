# -fno-plt: the lazy binder is not part of the promise to use general registers only.
CALLTRACE_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-plt

# -rpath below makes libtool build a shared object, although it is not installed.
if OS_POSIX
noinst_LTLIBRARIES += examples/calltrace/librecord.la examples/calltrace/calltrace.la
endif

examples_calltrace_librecord_la_SOURCES = examples/calltrace/record.c
examples_calltrace_librecord_la_CFLAGS = $(CALLTRACE_CFLAGS) -mgeneral-regs-only

examples_calltrace_calltrace_la_SOURCES = \
	examples/calltrace/calltrace.h \
	examples/calltrace/json.c \
	examples/calltrace/main.c \
	examples/calltrace/symbols.c
examples_calltrace_calltrace_la_CFLAGS = $(CALLTRACE_CFLAGS)
examples_calltrace_calltrace_la_LIBADD = examples/calltrace/librecord.la libpcslot-mcount.la \
	libpcslot.la
examples_calltrace_calltrace_la_LDFLAGS = -module -avoid-version -shared -rpath $(libdir)
EXTRA_DIST += examples/calltrace/README.md examples/calltrace/calltrace.sh
