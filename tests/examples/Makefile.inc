minivm_tests = tests/examples/minivm.sh tests/examples/minivm_errors.sh
if OS_POSIX
minivm_tests += tests/examples/minivm_traced.sh
endif
if ARCH_AARCH64
minivm_tests += tests/examples/minivm_signing.sh
endif
TESTS += $(minivm_tests)
ASAN_TESTS += $(minivm_tests)
EXTRA_DIST += \
	tests/examples/minivm \
	tests/examples/minivm.sh \
	tests/examples/minivm_common.sh \
	tests/examples/minivm_errors.sh \
	tests/examples/minivm_signing.sh \
	tests/examples/minivm_traced.sh

check_PROGRAMS += tests/examples/forgetful
tests_examples_forgetful_SOURCES = tests/examples/forgetful.c
tests_examples_forgetful_LDADD = $(examples_minivm_minivm_OBJECTS) libpcslot.la
tests_examples_forgetful_DEPENDENCIES = $(tests_examples_forgetful_LDADD)
tests_examples_forgetful_LDFLAGS = $(examples_minivm_minivm_LDFLAGS) \
	-Wl,--wrap=pcslot_reloc_add_stack

# For lanes that build only what their tests need.
tests/examples/minivm.log: tests/examples/forgetful$(EXEEXT)
tests/examples/minivm.log tests/examples/minivm_errors.log: examples/minivm/minivm$(EXEEXT)

if X86_64_POSIX
TESTS += tests/examples/tccgc.sh tests/examples/tinytrace.sh
endif
EXTRA_DIST += tests/examples/tccgc.sh tests/examples/tinytrace.sh
