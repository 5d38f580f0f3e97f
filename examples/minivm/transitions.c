/* The two doors between C and compiled code. Each leaves a record in its own frame, so that a walk
 * can go from one run of managed frames to the next without unwinding the C in between. */
#include "vm.h"

value call_managed(struct thread *thread, const struct function *function, const value *arguments)
{
    pcslot_transition record;
    pcslot_transition_enter(&thread->transitions, &record);
    value result = ((managed_fn)function->entry)(thread, arguments);
    pcslot_transition_pop(&thread->transitions, &record);
    return result;
}

/* Compiled code calls this, so its return address points into code that moves. That address is
 * also the one that a tracer of C functions takes away. */
value call_helper(struct thread *thread, const value *arguments, const struct instruction *call)
{
    pcslot_transition record;
    pcslot_transition_exit(&thread->transitions, &record, __builtin_frame_address(0));
    if (thread->vm->interrupted)
        events_poll(thread->vm);
    if (thread->vm->stress)
        collect(thread);
    value result = helpers[call->operand].run(thread, arguments, call->line);
    if (thread->vm->stress)
        collect(thread);
    pcslot_transition_pop(&thread->transitions, &record);
    return result;
}

pcslot_walk_options managed_frames(const struct thread *thread)
{
    return (pcslot_walk_options){
        .size = sizeof(pcslot_walk_options),
        .flags = PCSLOT_WALK_MANAGED_ONLY,
        .transitions = thread->transitions,
    };
}
