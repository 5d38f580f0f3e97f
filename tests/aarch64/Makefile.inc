aarch64_tests = \
	tests/aarch64/landing_pads.sh \
	tests/aarch64/link_register.sh \
	tests/aarch64/signing.sh

if ARCH_AARCH64
TESTS += $(aarch64_tests)
endif

EXTRA_DIST += \
	$(aarch64_tests) \
	tests/aarch64/common.sh \
	tests/aarch64/guarded.c \
	tests/aarch64/layer.c \
	tests/aarch64/link_register.c \
	tests/aarch64/mixed.c \
	tests/aarch64/subjects.c \
	tests/aarch64/two_exits.h \
	tests/aarch64/unpadded.c
