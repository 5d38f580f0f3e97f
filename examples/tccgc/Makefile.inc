# On other processors, the frames of libtcc need a layout.
if X86_64_POSIX
if HAVE_LIBTCC
noinst_PROGRAMS += examples/tccgc/tccgc
examples_tccgc_tccgc_SOURCES = examples/tccgc/tccgc.c
# For tracers, as with minivm.
examples_tccgc_tccgc_CPPFLAGS = $(AM_CPPFLAGS) $(LIBTCC_CFLAGS) -pg
examples_tccgc_tccgc_LDFLAGS = -no-install -pthread
examples_tccgc_tccgc_LDADD = libpcslot.la $(LIBTCC_LIBS)
endif
endif
