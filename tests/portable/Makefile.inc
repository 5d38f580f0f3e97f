# Tests that every lane runs, Wine's included. A C or C++ file is a test by itself: run.sh builds it.
# A script sources lib.sh of this folder.
TEST_EXTENSIONS += .c .cc
C_LOG_COMPILER = bash $(top_srcdir)/tests/portable/run.sh
CC_LOG_COMPILER = $(C_LOG_COMPILER)

portable_tests = \
	tests/portable/conservative.c \
	tests/portable/events.c \
	tests/portable/sample_buckets.c \
	tests/portable/sample_stacks.c \
	tests/portable/exceptions.cc \
	tests/portable/fibers.c \
	tests/portable/version.c \
	tests/portable/walk.c \
	tests/portable/world.c
TESTS += $(portable_tests)
WINDOWS_TESTS += $(portable_tests) $(minivm_tests)

EXTRA_DIST += $(portable_tests) \
	tests/portable/lib.sh \
	tests/portable/reports.h \
	tests/portable/run.sh \
	tests/portable/sample.h \
	tests/portable/system.h
