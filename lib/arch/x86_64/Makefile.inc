libpcslot_la_SOURCES += lib/arch/x86_64/instructions.c

if OS_POSIX
libpcslot_la_SOURCES += \
	lib/arch/x86_64/asm.h \
	lib/arch/x86_64/context.c \
	lib/arch/x86_64/exports.S \
	lib/arch/x86_64/guard.S \
	lib/arch/x86_64/machine.h \
	lib/arch/x86_64/saved.c \
	lib/arch/x86_64/trampoline.S \
	lib/arch/x86_64/vectors.S \
	lib/arch/x86_64/vectors.h
else
include lib/arch/x86_64/win64/Makefile.inc
endif
