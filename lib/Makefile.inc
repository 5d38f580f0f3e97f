pcslotinclude_HEADERS = \
	include/pcslot/base.h \
	include/pcslot/code.h \
	include/pcslot/events.h \
	include/pcslot/faults.h \
	include/pcslot/hook.h \
	include/pcslot/layout.h \
	include/pcslot/registers.h \
	include/pcslot/relocate.h \
	include/pcslot/resolve.h \
	include/pcslot/roots.h \
	include/pcslot/sample.h \
	include/pcslot/stack.h \
	include/pcslot/threads.h \
	include/pcslot/transition.h \
	include/pcslot/walk.h \
	include/pcslot/watermark.h

LIB_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib $(ARCH_CPPFLAGS)
LIB_CFLAGS = $(AM_CFLAGS) -Wconversion $(OS_CFLAGS) -fasynchronous-unwind-tables

# Code that runs while the program's vector registers are unsaved.
noinst_LTLIBRARIES += libgeneral.la
libgeneral_la_SOURCES = lib/hook/fast.c lib/stack/give.c
libgeneral_la_CPPFLAGS = $(LIB_CPPFLAGS)
libgeneral_la_CFLAGS = $(LIB_CFLAGS) -mgeneral-regs-only

lib_LTLIBRARIES += libpcslot.la
libpcslot_la_CPPFLAGS = $(LIB_CPPFLAGS)
libpcslot_la_CFLAGS = $(LIB_CFLAGS)
libpcslot_la_LIBADD = libgeneral.la
libpcslot_la_LDFLAGS = -version-info 0:0:0 $(OS_LDFLAGS)
EXTRA_libpcslot_la_DEPENDENCIES = lib/libpcslot.sym
EXTRA_DIST += lib/libpcslot.sym

libpcslot_la_SOURCES = \
	lib/api.def \
	lib/arch/arch.h \
	lib/arch/stash_rule.h \
	lib/base/list.h \
	lib/base/pool.c \
	lib/base/pool.h \
	lib/base/radix.c \
	lib/base/radix.h \
	lib/base/ranges.c \
	lib/base/ranges.h \
	lib/base/roster.c \
	lib/base/roster.h \
	lib/base/seal.h \
	lib/base/settings.c \
	lib/base/settings.h \
	lib/base/status.c \
	lib/base/thread.h \
	lib/code/code.h \
	lib/code/eh_frame_writer.c \
	lib/code/layout.c \
	lib/code/layout.h \
	lib/code/maps.c \
	lib/code/publish.c \
	lib/code/registry.c \
	lib/dwarf/cfi.c \
	lib/dwarf/cfi.h \
	lib/dwarf/eh_frame.c \
	lib/dwarf/eh_frame.h \
	lib/dwarf/expression.c \
	lib/dwarf/reader.c \
	lib/dwarf/reader.h \
	lib/dwarf/shape.c \
	lib/dwarf/shape.h \
	lib/from_here.def \
	lib/gc/attach.c \
	lib/gc/bracket.c \
	lib/gc/gather.c \
	lib/gc/gc.h \
	lib/gc/interrupt.c \
	lib/gc/mutator.h \
	lib/gc/relocate.c \
	lib/gc/rest.c \
	lib/gc/roots.c \
	lib/gc/transaction.h \
	lib/gc/watermark.c \
	lib/gc/world.c \
	lib/hook/attach.c \
	lib/hook/detach.c \
	lib/hook/frames.c \
	lib/hook/hook.h \
	lib/hook/inspect.c \
	lib/hook/ranges.c \
	lib/hook/unwinding.c \
	lib/internal.h \
	lib/os/os.h \
	lib/resolve/chain.c \
	lib/resolve/exported.c \
	lib/resolve/resolve.h \
	lib/resolve/resolvers.c \
	lib/root.c \
	lib/stack/leaf.h \
	lib/stack/pages.c \
	lib/stack/stacks.c \
	lib/stack/stacks.h \
	lib/stack/stash.c \
	lib/stack/stash.h \
	lib/unwind/cache.c \
	lib/unwind/cache.h \
	lib/unwind/identities.c \
	lib/unwind/native.c \
	lib/unwind/native.h \
	lib/unwind/trail.h \
	lib/walk/backtrace.c \
	lib/walk/bounds.c \
	lib/walk/frame.c \
	lib/walk/full_rule.c \
	lib/walk/generated.c \
	lib/walk/iterate.c \
	lib/walk/plain.c \
	lib/walk/quick.h \
	lib/walk/run.h \
	lib/walk/sampled.c \
	lib/walk/slots.c \
	lib/walk/slots.h \
	lib/walk/start.c \
	lib/walk/step.c \
	lib/walk/transitions.c \
	lib/walk/walk.h

if OS_POSIX
include lib/os/posix/Makefile.inc
include compat/uftrace/Makefile.inc
else
include lib/os/windows/Makefile.inc
endif
if ARCH_X86_64
include lib/arch/x86_64/Makefile.inc
else
include lib/arch/aarch64/Makefile.inc
endif
include lib/sample/Makefile.inc
include lib/events/Makefile.inc
