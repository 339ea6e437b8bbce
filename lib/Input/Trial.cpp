#include "lib/Input/Trial.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Errno.h"

#include <array>
#include <csignal>
#include <fstream>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;

static void lowerLimit(int resource, rlim_t value) {
  rlimit limit = {};
  if (getrlimit(resource, &limit) != 0)
    return;
  limit.rlim_cur = std::min(limit.rlim_cur, value);
  setrlimit(resource, &limit);
}

/// Makes this process die in silence on a fault, or once it uses too much.
static void confine(size_t inputSize) {
  for (int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGXCPU})
    std::signal(fault, SIG_DFL);
  close(STDERR_FILENO);

  constexpr rlim_t kMiB = 1 << 20;
  lowerLimit(RLIMIT_CORE, 0);
  lowerLimit(RLIMIT_CPU, 3 + 5 * inputSize / kMiB);
  if (rlim_t pages = 0; std::ifstream("/proc/self/statm") >> pages)
    lowerLimit(RLIMIT_AS, pages * getpagesize() + 512 * kMiB + 512 * inputSize);
}

llvm::Expected<std::optional<bool>> mesh::runTrial(size_t inputSize,
                                                   function_ref<bool()> job) {
  // The answer comes by pipe, since a host that ignores SIGCHLD has no status.
  std::array<int, 2> ends = {};
  if (pipe(ends.data()) != 0)
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  auto [reader, writer] = ends;
  bool answer = false;
  pid_t child = fork();
  if (child == 0) {
    confine(inputSize);
    answer = job();
    _exit(write(writer, &answer, 1) != 1);
  }
  std::error_code error = llvm::errnoAsErrorCode();
  close(writer);
  bool answered = llvm::sys::RetryAfterSignal(-1, read, reader, &answer, 1) > 0;
  close(reader);
  if (child < 0)
    return llvm::errorCodeToError(error);
  llvm::sys::RetryAfterSignal(-1, waitpid, child, nullptr, 0);
  return answered ? std::optional(answer) : std::nullopt;
}
