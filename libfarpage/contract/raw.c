#include "contract/raw.h"

#define ROUTINE(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"

/* clang-format off */
__asm__(".pushsection .text\n"
        ROUTINE(raw_code_start)

        ROUTINE(raw_syscall6)
        ".cfi_startproc\n"
        "mov %rcx, %r10\n"
        "mov 8(%rsp), %rax\n"
        "syscall\n"
        "ret\n"
        ".cfi_endproc\n"

        ROUTINE(raw_clone_unmarked)
        "mov %r8, %r10\n"
        "mov %rdx, %r8\n"
        "mov %rcx, %r9\n"
        "mov $56, %eax\n" /* clone */
        "syscall\n"
        "test %rax, %rax\n"
        "jz 1f\n"
        "ret\n"
        "1: xor %ebp, %ebp\n"
        "mov %r9, %rdi\n"
        "call *%r8\n"
        "xor %edi, %edi\n"
        "mov $60, %eax\n" /* exit */
        "syscall\n"

        ROUTINE(raw_call_on_stack)
        "push %rbp\n"
        "mov %rsp, %rbp\n"
        "mov %rdx, %rsp\n"
        "xchg %rdi, %rsi\n"
        "call *%rsi\n"
        "leave\n"
        "ret\n"

        ROUTINE(raw_sigreturn)
        "mov $15, %rax\n" /* rt_sigreturn */
        "syscall\n"
        "ud2\n"

        ROUTINE(raw_code_end)
        ".popsection\n");
/* clang-format on */
