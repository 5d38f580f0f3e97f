# It is part of libpcslot.
libpcslot_la_SOURCES += \
	compat/uftrace/image_x86_64.c \
	compat/uftrace/resolver.c \
	compat/uftrace/uftrace.h \
	compat/uftrace/verify.c
