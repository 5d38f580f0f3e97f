libpcslot_la_SOURCES += \
	lib/events/buffer.c \
	lib/events/buffer.h \
	lib/events/delivery.c \
	lib/events/dispatch.c \
	lib/events/events.h \
	lib/events/gdb.c \
	lib/events/gdb_image.c \
	lib/events/jitdump.c \
	lib/events/known.c \
	lib/events/known.h \
	lib/events/output.c \
	lib/events/perf_map.c \
	lib/events/queue.c \
	lib/events/runtime.c \
	lib/events/session.c \
	lib/events/setting.c \
	lib/events/sink.h \
	lib/events/source.c \
	lib/os/files.h \
	lib/os/posix/events_files.c \
	lib/os/posix/events_monitor.c \
	lib/os/posix/events_process.c
