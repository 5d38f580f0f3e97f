/* Redirecting frames for deoptimisation. */
#include "jit.h"
#include "tracer.h"

#include <criterion/criterion.h>
#include <setjmp.h>

static pcslot_code body, stub_code;
static uintptr_t original_pc;
static char order[8];

static void set_up(void)
{
    body = install(&chain_body, 0, NULL);
    stub_code = install(&takeover_body, 100, NULL);
}

TestSuite(redirect, .init = set_up);

static void redirect_to(uintptr_t target)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_frame_redirect(next_generated(&iter), target, &original_pc));
}

static void expect_original_frame(void)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    const pcslot_frame *frame = next_generated(&iter);
    cr_assert(frame->code->handle == body && frame->flags & PCSLOT_FRAME_REDIRECTED);
    cr_assert_eq(frame->pc - frame->code->start, chain_body.return_offset);
    CHECK_STATUS(finish(&iter), PCSLOT_END);
}

static void move_both(void)
{
    uintptr_t old = info_of(body).start;
    pcslot_reloc *reloc;
    pcslot_iter iter;
    CHECK_OK(pcslot_reloc_begin(&reloc));
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    pcslot_reloc_add_stack(reloc, &iter, NULL, NULL);
    pcslot_reloc_move(reloc, body, old + 4096);
    pcslot_reloc_move(reloc, stub_code, old + 4096 + 100);
    CHECK_OK(pcslot_reloc_prepare(reloc));
    CHECK_OK(pcslot_reloc_commit(reloc));
    move_bytes(old, old + 4096, 100 + takeover_body.size);
}

static long redirect_and_move(void *unused)
{
    (void)unused;
    redirect_to(at(500)); /* poison, but replaced */
    redirect_to(at(100));
    expect_original_frame();
    move_both();
    expect_original_frame();
    cr_assert_eq(original_pc, 0);
    return 41;
}

Test(redirect, walks_give_the_original_and_relocation_keeps_both_addresses_current)
{
    cr_assert_eq(run(body, redirect_and_move, NULL), 1041);
    cr_assert_eq(original_pc, at(4096 + chain_body.return_offset));
}

static void note_and_collect(pcslot_return *ret, void *letter)
{
    cr_assert_eq(ret->caller, info_of(body).start + chain_body.return_offset);
    order[strlen(order)] = *(char *)letter;
    expect_original_frame();
    move_both();
}

static long with_hooks(void *toy_first)
{
    if (toy_first)
        toy_hook(OWN_SLOT());
    CHECK_OK(pcslot_hook_return(OWN_SLOT(), note_and_collect, "b"));
    redirect_to(info_of(stub_code).start);
    CHECK_OK(pcslot_hook_return(OWN_SLOT(), note_and_collect, "a"));
    if (!toy_first)
        toy_hook(OWN_SLOT());
    expect_original_frame();
    return 41;
}

Test(redirect, hooks_set_before_or_after_fire_once)
{
    toy_add_resolver();
    cr_assert_eq(run(body, with_hooks, NULL), 1041);
    cr_assert_eq(run(body, with_hooks, &toy), 1041);
    cr_assert_str_eq(order, "abab");
    cr_assert_eq(toy.fired, 2);
}

static jmp_buf way_out;

static long redirect_and_jump(void *jump)
{
    if (jump) {
        redirect_to(at(100));
        longjmp(way_out, 1);
    }
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    cr_assert_eq(next_generated(&iter)->flags, 0);
    return 41;
}

Test(redirect, one_that_longjmp_skipped_does_not_haunt_the_next_frame)
{
    if (!setjmp(way_out))
        run(body, redirect_and_jump, &way_out);
    cr_assert_eq(run(body, redirect_and_jump, NULL), 42);
    cr_assert_eq(original_pc, 0);
}
