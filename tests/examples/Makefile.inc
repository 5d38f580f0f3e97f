TESTS += tests/examples/minivm.sh
ASAN_TESTS += tests/examples/minivm.sh
EXTRA_DIST += tests/examples/minivm.sh tests/examples/minivm
