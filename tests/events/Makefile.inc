events_tests = \
	tests/events/gdb.sh \
	tests/events/perf.sh

TESTS += $(events_tests)

EXTRA_DIST += \
	$(events_tests) \
	tests/events/common.sh \
	tests/events/forever.mini \
	tests/events/gdb_host.c \
	tests/events/moving.mini \
	tests/events/nested.mini
