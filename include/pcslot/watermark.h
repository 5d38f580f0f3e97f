/* Watermarks: a return hook that tells which part of a stack has not run since it was set.
 *
 * A mark lies on one frame's slot. When the thread returns or unwinds into that frame, the mark
 * moves on to the next, so the marked frame and all older ones have not run. They may still have
 * been written to, through pointers into them: that is the runtime's to track. Moving code needs a
 * full walk, too.
 *
 * Use one watermark for each thread or fiber, from that thread or while it is stopped. */
#ifndef PCSLOT_WATERMARK_H
#define PCSLOT_WATERMARK_H

#include <pcslot/base.h>
#include <pcslot/walk.h>

PCSLOT_BEGIN_DECLS

typedef struct pcslot_watermark pcslot_watermark;

typedef struct pcslot_watermark_options {
    size_t size;
    /* For lazy fixing; may be NULL. The stack's own thread calls it just before a frame behind the
     * mark runs again, and it may change the frame's words and registers. It gets NULL if the mark
     * is lost because the next frame cannot be found, or because a tracer has unhooked it. */
    pcslot_frame_fn on_enter;
    void *data;
    /* 0, or PCSLOT_WALK_MANAGED_ONLY if scans use that. The mark moves by walks with these flags
     * and the thread's transitions, which must therefore be right also while an
     * exception unwinds. */
    uint32_t walk_flags;
} pcslot_watermark_options;

/* Creates a watermark. `options` may be NULL. The watermark starts with no mark. Signal-safe. */
PCSLOT_API pcslot_status pcslot_watermark_create(const pcslot_watermark_options *options,
                                                 pcslot_watermark **watermark);

/* Frees a watermark. Its hook may stay on the stack, and then does nothing. NULL is allowed.
 * Signal-safe. */
PCSLOT_API void pcslot_watermark_destroy(pcslot_watermark *watermark);

/* Visits the frames that have run since the last scan, and then marks the top of the stack. It
 * trusts only a mark that the walk reaches, so after a longjmp past the mark it visits all frames.
 * `reached`, unless NULL, says whether it met one. A scan that ends well gives PCSLOT_OK; if the
 * walk fails, the mark stays as it was. Signal-safe. */
PCSLOT_API pcslot_status pcslot_watermark_scan(pcslot_watermark *watermark, pcslot_iter *iter,
                                               pcslot_frame_fn visit, void *data, int *reached);

/* Puts the mark on a frame, such as the first that a lazy collector has not fixed. A frame that is
 * not waiting for a callee to return gives PCSLOT_ERR_NOT_AT_CALL. Signal-safe. */
PCSLOT_API pcslot_status pcslot_watermark_set(pcslot_watermark *watermark,
                                              const pcslot_frame *frame);

/* Forgets the mark, so that the next scan is a full one. Signal-safe. */
PCSLOT_API void pcslot_watermark_clear(pcslot_watermark *watermark);

/* Moves the mark ahead of a jump. Call this just before a longjmp, or any other reset of the
 * calling thread's sp, with an address in the frame that will run next. If that frame is behind the
 * mark, on_enter sees it and the mark moves past it. Lazy fixing needs this; scans are right
 * without it. Signal-safe. */
PCSLOT_API pcslot_status pcslot_watermark_before_jump(pcslot_watermark *watermark,
                                                      const void *target);

PCSLOT_END_DECLS

#endif
