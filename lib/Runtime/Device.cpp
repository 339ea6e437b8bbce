#include "lib/Runtime/Device.h"

#include "lib/Runtime/Helpers.h"
#include "lib/Runtime/Limits.h"

#include <algorithm>
#include <cstring>
#include <ctime>

using namespace mlir::mesh::runtime;

/// The time, read quickly enough for each trip of a loop.
static std::chrono::nanoseconds getCoarseTime() {
#ifdef CLOCK_MONOTONIC_COARSE
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) +
         std::chrono::nanoseconds(now.tv_nsec);
#else
  return std::chrono::steady_clock::now().time_since_epoch();
#endif
}

Run::Run(Transport &transport, int64_t numDevices, int64_t numCores,
         std::function<bool()> isInterrupted)
    : transport(transport), numDevices(numDevices),
      isInterrupted(std::move(isInterrupted)), lastCheck(getCoarseTime()),
      numCores(numCores) {}

// Most calls have no large kernel, and so never ask.
int64_t Run::getNumCores() {
  if (numCores == 0)
    numCores = countCores();
  return numCores;
}

void Run::stop(Fault fault, std::string reason) {
  if (stopped.exchange(true))
    return;
  firstFault = fault;
  firstReason = std::move(reason);
}

void Run::checkInterrupt() {
  if (!isOnCallingThread() || hasStopped())
    return;
  std::chrono::nanoseconds now = getCoarseTime();
  if (now - lastCheck < kPollInterval)
    return;
  lastCheck = now;
  if (isInterrupted && isInterrupted())
    stop(Fault::Interrupt, "the run was interrupted");
}

bool Run::account(int64_t bytes) {
  int64_t limit = getMemoryLimit();
  return bytes <= limit && (usedBytes += bytes) <= limit;
}

void Device::execute(Run &run, Entry entry, const Buffer *arguments,
                     Donations donated) {
  donations = std::move(donated);
  currentRun = &run;
  commonBytes = 0;
  if (setjmp(exit) == 0) {
    if (!run.hasStopped())
      entry(this, arguments);
  }
  temporaries.clear();
  donations.clear();
  run.transport.retire(*this);
}

int64_t Device::getNumCores() const {
  if (isAssistant)
    return 1;
  return std::max<int64_t>(currentRun->getNumCores() / currentRun->numDevices,
                           1);
}

// Each part has a device of its own, so that it can leave without the others.
void Device::spread(Task task, void *context, int64_t count, int64_t numParts) {
  Run &run = *currentRun;
  auto getFirst = [&](int64_t part) {
    return count / numParts * part + std::min(part, count % numParts);
  };
  auto doPart = [&](int64_t part) {
    Device(index).assist(run, task, context, getFirst(part),
                         getFirst(part + 1) - getFirst(part));
  };
  shareWork(numParts, run.getNumCores() - run.numDevices, std::ref(doPart));
}

void Device::assist(Run &run, Task task, void *context, int64_t first,
                    int64_t count) {
  currentRun = &run;
  isAssistant = true;
  if (setjmp(exit) == 0)
    task(this, context, first, count);
}

void Device::fail(const std::string &message, Fault fault) {
  currentRun->stop(fault,
                   message + " (on device " + std::to_string(index) + ")");
}

Block Device::allocate(int64_t bytes, const char *purpose) {
  if (bytes < 0) {
    fail(std::string("the size of ") + purpose + " overflows 64 bits",
         Fault::OutOfMemory);
    return nullptr;
  }
  Block block = currentRun->account(bytes) ? allocateBlock(bytes) : nullptr;
  if (!block)
    fail("out of memory: cannot allocate " + std::to_string(bytes) +
             " bytes for " + purpose,
         Fault::OutOfMemory);
  return block;
}

Block Device::allocateOnEach(int64_t bytes, const char *purpose) {
  int64_t numDevices = currentRun->numDevices;
  if (bytes > getMemoryLimit() / numDevices - commonBytes) {
    currentRun->stop(
        Fault::OutOfMemory,
        "out of memory: cannot allocate " + std::to_string(bytes) +
            " bytes for " + purpose +
            (numDevices > 1
                 ? " on each of " + std::to_string(numDevices) + " devices"
                 : "") +
            "; this process may use " + std::to_string(getMemoryLimit()));
    return nullptr;
  }
  commonBytes += bytes;
  return allocate(bytes, purpose);
}

void *Device::allocateResult(int64_t number, int64_t rank, const int64_t *shape,
                             int64_t bytes, const void *contents) {
  if (results.size() <= static_cast<size_t>(number))
    results.resize(number + 1);
  auto donated = donations.extract(contents);
  results[number] = {donated ? std::move(donated.mapped())
                             : allocateOnEach(bytes, "a result"),
                     {shape, shape + rank}};
  char *data = results[number].data.get();
  if (data && contents && !donated)
    std::memcpy(data, contents, bytes);
  return data;
}

void *Device::getWorkspace(int64_t bytes) {
  if (!workspace || bytes != workspaceBytes) {
    workspace.reset();
    workspace = allocateOnEach(bytes, "intermediate values");
    workspaceBytes = bytes;
  } else {
    commonBytes += bytes;
    currentRun->account(bytes);
  }
  return workspace.get();
}

void *Device::allocateTemporary(int64_t bytes) {
  Block block = allocate(bytes, "an intermediate value");
  void *data = block.get();
  temporaries[data] = {std::move(block), bytes};
  return data;
}

void Device::freeTemporary(void *data) {
  if (auto node = temporaries.extract(data))
    currentRun->account(-node.mapped().second);
}
