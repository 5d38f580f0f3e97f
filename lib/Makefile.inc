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

LIB_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib -I$(top_srcdir)/lib/arch/x86_64
# -fno-plt: the lazy binder is slow and needs more stack than a signal handler may have.
LIB_CFLAGS = $(AM_CFLAGS) -Wconversion -fvisibility=hidden -fno-plt -fasynchronous-unwind-tables

# Code that runs while the program's vector registers are unsaved.
noinst_LTLIBRARIES += libgeneral.la
libgeneral_la_SOURCES = lib/hook/fast.c lib/stack/give.c
libgeneral_la_CPPFLAGS = $(LIB_CPPFLAGS)
libgeneral_la_CFLAGS = $(LIB_CFLAGS) -mgeneral-regs-only

lib_LTLIBRARIES += libpcslot.la
libpcslot_la_CPPFLAGS = $(LIB_CPPFLAGS)
libpcslot_la_CFLAGS = $(LIB_CFLAGS)
libpcslot_la_LIBADD = libgeneral.la
libpcslot_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,now -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/lib/libpcslot.sym
EXTRA_libpcslot_la_DEPENDENCIES = lib/libpcslot.sym
EXTRA_DIST += lib/libpcslot.sym

libpcslot_la_SOURCES = \
	compat/uftrace/image_x86_64.c \
	compat/uftrace/resolver.c \
	compat/uftrace/uftrace.h \
	compat/uftrace/verify.c \
	lib/api.def \
	lib/arch/arch.h \
	lib/arch/x86_64/asm.h \
	lib/arch/x86_64/context.c \
	lib/arch/x86_64/exports.S \
	lib/arch/x86_64/guard.S \
	lib/arch/x86_64/instructions.c \
	lib/arch/x86_64/machine.h \
	lib/arch/x86_64/saved.c \
	lib/arch/x86_64/trampoline.S \
	lib/arch/x86_64/vectors.S \
	lib/arch/x86_64/vectors.h \
	lib/base/list.h \
	lib/base/pool.c \
	lib/base/pool.h \
	lib/base/radix.c \
	lib/base/radix.h \
	lib/base/ranges.c \
	lib/base/ranges.h \
	lib/base/roster.c \
	lib/base/roster.h \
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
	lib/dwarf/shape.h \
	lib/gc/attach.c \
	lib/gc/bracket.c \
	lib/gc/gc.h \
	lib/gc/interrupt.c \
	lib/gc/mutator.h \
	lib/gc/relocate.c \
	lib/gc/rest.c \
	lib/gc/roots.c \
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
	lib/os/posix/elf.c \
	lib/os/posix/memory.c \
	lib/os/posix/modules.c \
	lib/os/posix/posix.h \
	lib/os/posix/process.c \
	lib/os/posix/signals.c \
	lib/os/posix/startup.c \
	lib/os/posix/thread.c \
	lib/os/posix/unwinder.c \
	lib/os/posix/wait.c \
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
	lib/unwind/native.c \
	lib/unwind/native.h \
	lib/unwind/trail.h \
	lib/unwind/windows.c \
	lib/walk/backtrace.c \
	lib/walk/bounds.c \
	lib/walk/frame.c \
	lib/walk/full_rule.c \
	lib/walk/generated.c \
	lib/walk/sampled.c \
	lib/walk/start.c \
	lib/walk/step.c \
	lib/walk/transitions.c \
	lib/walk/walk.h

include lib/sample/Makefile.inc
include lib/events/Makefile.inc
