// Preloaded, it makes a benchmark's peers take this processor for one with AVX2 and no more.

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

bool let_cpuid_run(bool runs) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, runs ? 1 : 0) == 0;
}

/// Carries out a CPUID instruction that has faulted.
void answer(int signal, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel gives the address.
  if (std::memcmp(reinterpret_cast<const void*>(registers[REG_RIP]), "\x0f\xa2", 2) != 0) {
    static_cast<void>(std::signal(signal, SIG_DFL));
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto subleaf = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  let_cpuid_run(true);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  let_cpuid_run(false);
  if (leaf == 7) {  // All that came after AVX2 is told here.
    b &= subleaf == 0 ? bit_AVX2 | bit_BMI | bit_BMI2 | bit_ENH_MOVSB : 0;
    a = c = d = 0;
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

/// It holds for all of this process's threads, and not for the programs that it starts.
[[gnu::constructor]] void hide() {
  unsetenv("LD_PRELOAD");  // NOLINT(concurrency-mt-unsafe): there is one thread so far.
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx512f") && !__builtin_cpu_supports("avxvnni")) {
    return;
  }
  struct sigaction action = {};
  action.sa_sigaction = answer;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) != 0 || !let_cpuid_run(false)) {
    std::perror("this machine cannot hide its instructions");
    _exit(1);
  }
}

}  // namespace
