if OS_POSIX
if BUILD_SHARED
lib_LTLIBRARIES += libpcslot-v8.la
endif
endif
libpcslot_v8_la_SOURCES = compat/v8/preload.c
libpcslot_v8_la_CFLAGS = $(AM_CFLAGS) -fno-plt
libpcslot_v8_la_LIBADD = libpcslot.la
libpcslot_v8_la_LDFLAGS = -module -avoid-version -shared

include compat/mcount/Makefile.inc
