minivm_tests = tests/examples/minivm.sh tests/examples/minivm_errors.sh
if X86_64_POSIX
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

if X86_64_POSIX
TESTS += tests/examples/tccgc.sh tests/examples/tinytrace.sh
endif
EXTRA_DIST += tests/examples/tccgc.sh tests/examples/tinytrace.sh
