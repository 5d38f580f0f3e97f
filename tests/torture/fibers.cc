// Fibers, which any thread may resume, or release with all their frames.
#include "torture.h"

#include <sys/mman.h>

namespace
{

constexpr size_t STACK_SIZE = 1 << 19;

struct Fiber {
    std::atomic<bool> taken;
    void *memory;
    pcslot_stack handle;
    const Stack *last_host;
};

Fiber fibers[FIBERS];

// The matching pcslot_no_stop_end() is made by the side that is switched to.
NOINLINE void switch_to(Stack &from, Stack &to)
{
    from.parked = true;
    to.parked = false;
    count(Event::fiber_switches);
    CHECK(swapcontext(&from.context, &to.context) == 0);
}

void fiber_main(int index)
{
    pcslot_no_stop_end();
    for (;;) {
        descend({&stacks[WORKERS + index], false, true, nullptr});
        switch_fibers(stacks[WORKERS + index]);
    }
}

void create(int index)
{
    Fiber &fiber = fibers[index];
    Stack &stack = stacks[WORKERS + index];
    CHECK_OK(pcslot_stack_add(fiber.memory, STACK_SIZE, &stack, &fiber.handle));
    marks_begin(stack);
    CHECK(getcontext(&stack.context) == 0);
    stack.context.uc_stack.ss_sp = fiber.memory;
    stack.context.uc_stack.ss_size = STACK_SIZE;
    makecontext(&stack.context, reinterpret_cast<void (*)()>(fiber_main), 1, index);
}

void release(int index)
{
    Stack &stack = stacks[WORKERS + index];
    doom_hooks(stack, 0);
    CHECK_OK(pcslot_stack_remove(fibers[index].handle));
    check_all_reported(stack);
    marks_end(stack);
    stack.parked = false;
    stack.depth = 0;
    stack.landings_used = 0;
}

void run(Stack &own, int index)
{
    Stack &stack = stacks[WORKERS + index];
    if (fibers[index].last_host != &own && stack.depth)
        count(Event::fiber_migrations);
    fibers[index].last_host = stack.host = &own;
    own.guest = &stack;
    switch_to(own, stack);
    own.guest = stack.host = nullptr;
}

} // namespace

void fibers_init()
{
    for (int i = 0; i < FIBERS; i++) {
        fibers[i].memory =
            mmap(nullptr, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(fibers[i].memory != MAP_FAILED);
        create(i);
    }
}

void switch_fibers(Stack &stack)
{
    int index = static_cast<int>(pick(stack, FIBERS));
    pcslot_no_stop_begin();
    if (stack.host) {
        switch_to(stack, *stack.host);
    } else if (!fibers[index].taken.exchange(true)) {
        if (pick(stack, 64)) {
            run(stack, index);
        } else {
            release(index);
            create(index);
            count(Event::fibers_released);
        }
        fibers[index].taken = false;
    }
    pcslot_no_stop_end();
}

void fibers_end()
{
    for (int i = 0; i < FIBERS; i++)
        release(i);
}
