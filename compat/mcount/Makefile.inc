pcslotinclude_HEADERS += include/pcslot/mcount.h

# The library has its own copy of the code that saves vector registers. The names differ so that a
# static link can hold both.
MCOUNT_CPPFLAGS = $(LIB_CPPFLAGS) \
	-Dpcs_arch_init=pcs_mcount_arch_init \
	-Dpcs_keep_all=pcs_mcount_keep_all \
	-Dpcs_keep_results=pcs_mcount_keep_results \
	-Dpcs_saved_general=pcs_mcount_saved_general \
	-Dpcs_saved_vector=pcs_mcount_saved_vector \
	-Dpcs_saved_x87=pcs_mcount_saved_x87 \
	-Dpcs_vector_width=pcs_mcount_vector_width

# Code that runs while the program's vector registers are unsaved.
noinst_LTLIBRARIES += libmcount-general.la
libmcount_general_la_SOURCES = compat/mcount/dispatch.c compat/mcount/switches.c \
	compat/mcount/x86_64/entries.c
libmcount_general_la_CPPFLAGS = $(MCOUNT_CPPFLAGS)
libmcount_general_la_CFLAGS = $(LIB_CFLAGS) -mgeneral-regs-only

# nodelete: hooks and patched entries lead here after the tracer has been unloaded.
lib_LTLIBRARIES += libpcslot-mcount.la
libpcslot_mcount_la_CPPFLAGS = $(MCOUNT_CPPFLAGS)
libpcslot_mcount_la_CFLAGS = $(LIB_CFLAGS)
libpcslot_mcount_la_LIBADD = libmcount-general.la libpcslot.la
libpcslot_mcount_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,now -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/compat/mcount/libpcslot-mcount.sym
EXTRA_libpcslot_mcount_la_DEPENDENCIES = compat/mcount/libpcslot-mcount.sym
libpcslot_mcount_la_SOURCES = \
	compat/mcount/barrier.c \
	compat/mcount/frames.c \
	compat/mcount/modules.c \
	compat/mcount/private.h \
	compat/mcount/seats.c \
	compat/mcount/sites.c \
	compat/mcount/tracer.c \
	compat/mcount/x86_64/patch.c \
	compat/mcount/x86_64/shortcut.c \
	compat/mcount/x86_64/stubs.S \
	lib/arch/shortcut.h \
	lib/arch/x86_64/saved.c \
	lib/arch/x86_64/vectors.S

pkgconfig_DATA += pcslot-mcount.pc
CLEANFILES += pcslot-mcount.pc
EXTRA_DIST += compat/mcount/libpcslot-mcount.sym compat/mcount/pcslot-mcount.pc.in

pcslot-mcount.pc: compat/mcount/pcslot-mcount.pc.in Makefile
	$(AM_V_GEN)sed -e 's|@prefix[@]|$(prefix)|' -e 's|@libdir[@]|$(libdir)|' \
		-e 's|@includedir[@]|$(includedir)|' -e 's|@VERSION[@]|$(VERSION)|' \
		$(top_srcdir)/compat/mcount/pcslot-mcount.pc.in >$@
