noinst_PROGRAMS += examples/minivm/minivm
examples_minivm_minivm_SOURCES = \
	examples/minivm/code_mover.c \
	examples/minivm/code_space.c \
	examples/minivm/codegen.c \
	examples/minivm/codegen.h \
	examples/minivm/collector.c \
	examples/minivm/deoptimiser.c \
	examples/minivm/events.c \
	examples/minivm/expressions.c \
	examples/minivm/fibers.c \
	examples/minivm/heap.c \
	examples/minivm/heap.h \
	examples/minivm/helpers.c \
	examples/minivm/lexer.c \
	examples/minivm/lexer.h \
	examples/minivm/main.c \
	examples/minivm/parser.c \
	examples/minivm/parser.h \
	examples/minivm/program.h \
	examples/minivm/roots.c \
	examples/minivm/scope.c \
	examples/minivm/stack_table.c \
	examples/minivm/support.c \
	examples/minivm/support.h \
	examples/minivm/system.h \
	examples/minivm/tasks.c \
	examples/minivm/threads.c \
	examples/minivm/tracer.c \
	examples/minivm/transitions.c \
	examples/minivm/vm.h \
	examples/minivm/world.c
examples_minivm_minivm_CPPFLAGS = $(AM_CPPFLAGS)
examples_minivm_minivm_LDADD = libpcslot.la

if OS_POSIX
examples_minivm_minivm_SOURCES += \
	examples/minivm/posix/contexts.c \
	examples/minivm/posix/memory.c \
	examples/minivm/posix/process.c \
	examples/minivm/posix/threads.c
# -pg gives tracers their calls to mcount. It is not in CFLAGS, which reach the linker too: there it
# would start gprof's timer and write gmon.out.
examples_minivm_minivm_CPPFLAGS += -pg
# A real executable, since uftrace cannot trace libtool's wrapper script.
examples_minivm_minivm_LDFLAGS = -no-install -pthread
else
examples_minivm_minivm_SOURCES += \
	examples/minivm/windows/contexts.c \
	examples/minivm/windows/memory.c \
	examples/minivm/windows/process.c \
	examples/minivm/windows/threads.c
endif

if ARCH_AARCH64
examples_minivm_minivm_SOURCES += examples/minivm/aarch64/backend.c
else
examples_minivm_minivm_SOURCES += \
	examples/minivm/x86_64/backend.c \
	examples/minivm/x86_64/convention.h
if OS_POSIX
examples_minivm_minivm_SOURCES += examples/minivm/x86_64/system_v.c
else
examples_minivm_minivm_SOURCES += examples/minivm/x86_64/win64.c
endif
endif

EXTRA_DIST += examples/minivm/README.md examples/minivm/demo.sh examples/minivm/demo.mini
