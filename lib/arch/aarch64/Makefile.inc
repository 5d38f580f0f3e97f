libpcslot_la_SOURCES += \
	lib/arch/aarch64/asm.h \
	lib/arch/aarch64/context.c \
	lib/arch/aarch64/exports.S \
	lib/arch/aarch64/guard.S \
	lib/arch/aarch64/instructions.c \
	lib/arch/aarch64/machine.h \
	lib/arch/aarch64/saved.c \
	lib/arch/aarch64/trampoline.S \
	lib/arch/aarch64/vectors.S \
	lib/arch/aarch64/vectors.h
