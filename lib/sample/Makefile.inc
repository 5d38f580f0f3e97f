libpcslot_la_SOURCES += \
	lib/os/posix/sampling_posix.h \
	lib/os/posix/sampling_probes.c \
	lib/os/posix/sampling_signal.c \
	lib/os/posix/tasks.c \
	lib/os/posix/tasks_helper.c \
	lib/os/posix/tasks_posix.h \
	lib/os/sampling.h \
	lib/os/tasks.h \
	lib/sample/buckets.c \
	lib/sample/capture.c \
	lib/sample/handler.c \
	lib/sample/record.c \
	lib/sample/record.h \
	lib/sample/ring.c \
	lib/sample/ring.h \
	lib/sample/sampler.c \
	lib/sample/sampler.h \
	lib/sample/targets.c \
	lib/sample/targets.h
