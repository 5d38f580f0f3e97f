minivm_tests = tests/examples/minivm.sh tests/examples/minivm_traced.sh
TESTS += $(minivm_tests)
ASAN_TESTS += $(minivm_tests)
EXTRA_DIST += $(minivm_tests) tests/examples/minivm_common.sh tests/examples/minivm
