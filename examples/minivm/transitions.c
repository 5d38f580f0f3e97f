/* The two doors between C and compiled code. Each leaves a record in its own frame, so that a walk
 * can go from one run of managed frames to the next without unwinding the C in between. */
#include "vm.h"

#define STRESS_FULL_PERIOD 13

value call_managed(struct task *task, const struct function *function, const value *arguments)
{
    pcslot_transition record;
    pcslot_transition_enter(&task->transitions, &record);
    codegen_refetch();
    value result = ((managed_fn)function->entry)(task, arguments);
    pcslot_transition_pop(&task->transitions, &record);
    return result;
}

/* `result` is in no frame yet, so an object has to be held for the collector to see. */
static value stress(struct task *task, value result, bool is_object)
{
    task->held = is_object ? result : 0;
    collect(task, ++task->stress_count % STRESS_FULL_PERIOD ? COLLECT_YOUNG : COLLECT_ALL);
    return is_object ? task->held : result;
}

/* Compiled code calls this, so its return address points into code that moves. That address is
 * also the one that a tracer of C functions takes away. */
value call_helper(struct task *task, const value *arguments, const struct instruction *call)
{
    pcslot_transition record;
    /* The address is a shortcut, which is ignored where it does not lead to the caller's sp. */
    check(pcslot_transition_exit(&task->transitions, &record, __builtin_frame_address(0)),
          "leave compiled code");
    if (task->vm->trace)
        trace_frames(task);
    if (task->vm->interrupted)
        events_poll(task->vm);
    /* A thread that collected at each poll would make the others poll, without end. */
    bool stressed = task->vm->stress && call->op != OP_POLL;
    if (stressed)
        stress(task, 0, false);
    const struct helper *helper = &helpers[call->operand];
    value result = helper->run(task, arguments, call->line);
    if (stressed)
        result = stress(task, result, helper->name && type_of_name(helper->name) == TYPE_OBJECT);
    pcslot_transition_pop(&task->transitions, &record);
    codegen_refetch(); /* a thread in compiled code stops only in helpers */
    return result;
}

pcslot_walk_options walk_options(const struct task *task, uint32_t flags)
{
    return (pcslot_walk_options){
        .size = sizeof(pcslot_walk_options),
        .flags = flags,
        .transitions = task->transitions,
    };
}
