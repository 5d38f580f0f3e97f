noinst_PROGRAMS += examples/minivm/minivm
examples_minivm_minivm_SOURCES = \
	examples/minivm/code_mover.c \
	examples/minivm/code_space.c \
	examples/minivm/codegen_x86_64.c \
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
	examples/minivm/tasks.c \
	examples/minivm/threads.c \
	examples/minivm/transitions.c \
	examples/minivm/vm.h \
	examples/minivm/world.c
# -pg gives tracers their calls to mcount. It is not in CFLAGS, which reach the linker too: there it
# would start gprof's timer and write gmon.out.
examples_minivm_minivm_CPPFLAGS = $(AM_CPPFLAGS) -pg
# A real executable, since uftrace cannot trace libtool's wrapper script.
examples_minivm_minivm_LDFLAGS = -no-install -pthread
examples_minivm_minivm_LDADD = libpcslot.la
EXTRA_DIST += examples/minivm/README.md examples/minivm/demo.sh examples/minivm/demo.mini
