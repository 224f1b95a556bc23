// Switches between stacks on one host thread.
#pragma once

namespace rx::emulator {

/// Where a suspended fiber goes on. Its other registers are on its stack.
struct Fiber {
  void *stack, *frame;
  void (*code)();
};

// Declaring every register clobbered makes the compiler save just those that are live.
#define RX_REGISTERS_0_TO_9(prefix)                                                                \
  prefix "0", prefix "1", prefix "2", prefix "3", prefix "4", prefix "5", prefix "6", prefix "7",  \
      prefix "8", prefix "9"

#if defined(__x86_64__)

/// A function expects its caller to have pushed this much.
constexpr int kReturnAddressBytes = 8;

[[gnu::always_inline]] inline void switchFiber(Fiber *from, const Fiber *to) {
  asm volatile("leaq 1f(%%rip), %%rax\n"
               "movq %%rsp, 0(%0)\n"
               "movq %%rbp, 8(%0)\n"
               "movq %%rax, 16(%0)\n"
               "movq 0(%1), %%rsp\n"
               "movq 8(%1), %%rbp\n"
               "jmpq *16(%1)\n"
               "1:"
               : "+D"(from), "+S"(to)
               :
               : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
                 RX_REGISTERS_0_TO_9("xmm"), RX_REGISTERS_0_TO_9("xmm1"),
                 RX_REGISTERS_0_TO_9("xmm2"), "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5",
                 "k6", "k7", "cc", "memory");
}

#elif defined(__aarch64__)

constexpr int kReturnAddressBytes = 0;

/// Out of line, so that callers save the vector and predicate registers that calls do not keep.
[[gnu::noinline]] inline void switchFiber(Fiber *from, const Fiber *to) {
  register Fiber *x0 asm("x0") = from;
  register const Fiber *x1 asm("x1") = to;
  asm volatile("mov x2, sp\n"
               "adr x3, 1f\n"
               "stp x2, x29, [x0]\n"
               "str x3, [x0, 16]\n"
               "ldp x2, x29, [x1]\n"
               "ldr x3, [x1, 16]\n"
               "mov sp, x2\n"
               "br x3\n"
               "1:"
               : "+r"(x0), "+r"(x1)
               :
               : "x2", "x3", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28",
                 "lr", RX_REGISTERS_0_TO_9("v"), RX_REGISTERS_0_TO_9("v1"), "cc", "memory");
}

#else
#error "The emulator runs on x86-64 and AArch64 hosts."
#endif

/// `entry` must not return. `stackTop` is aligned to 16 bytes.
inline Fiber startFiber(void (*entry)(), char *stackTop) {
  return {stackTop - kReturnAddressBytes, nullptr, entry};
}

} // namespace rx::emulator
