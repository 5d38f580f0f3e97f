OS_CFLAGS =
OS_LDFLAGS = -no-undefined
