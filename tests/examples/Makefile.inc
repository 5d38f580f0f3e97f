minivm_tests = tests/examples/minivm.sh tests/examples/minivm_traced.sh
TESTS += $(minivm_tests)
ASAN_TESTS += $(minivm_tests)
EXTRA_DIST += $(minivm_tests) tests/examples/minivm_common.sh tests/examples/minivm

if X86_64_POSIX
TESTS += tests/examples/tccgc.sh tests/examples/tinytrace.sh
endif
EXTRA_DIST += tests/examples/tccgc.sh tests/examples/tinytrace.sh
