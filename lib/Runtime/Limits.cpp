// The files are those of the manual pages cgroups(7) and proc_pid_mountinfo(5).

#include "lib/Runtime/Limits.h"

#include <algorithm>
#include <fstream>
#include <sched.h>
#include <sstream>
#include <sys/sysinfo.h>
#include <thread>
#include <vector>

using namespace mlir::mesh;

namespace {
enum class Version { One, Two };
} // namespace

static bool lists(const std::string &controllers, const std::string &name) {
  return ("," + controllers + ",").find("," + name + ",") != std::string::npos;
}

/// The path of this process's group in the hierarchy that has `controller`.
static std::string findGroup(const std::string &root, Version version,
                             const std::string &controller) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') &&
       std::getline(file, path);)
    if (version == Version::Two ? id == "0" : lists(controllers, controller))
      return path;
  return "";
}

/// The folders of this process's group and of its ancestors, as far as they are
/// mounted: a container sees only its own part of the hierarchy.
static std::vector<std::string> findFolders(const std::string &root,
                                            Version version,
                                            const std::string &controller) {
  std::string group = findGroup(root, version, controller) + "/";
  std::vector<std::string> folders;
  std::ifstream file(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string skipped, top, mountPoint, type, options;
    fields >> skipped >> skipped >> skipped >> top >> mountPoint;
    while (fields >> skipped && skipped != "-")
      continue;
    fields >> type >> skipped >> options;
    if (top != "/")
      top += '/';
    bool matches = version == Version::Two
                       ? type == "cgroup2"
                       : type == "cgroup" && lists(options, controller);
    if (!matches || group.compare(0, top.size(), top) != 0)
      continue;
    std::string below = group.substr(top.size() - 1);
    for (size_t end = 0; end < below.size(); ++end)
      if (below[end] == '/')
        folders.push_back(root + mountPoint + below.substr(0, end + 1));
  }
  return folders;
}

/// A file that is missing, or says "max", sets no limit.
static void lowerTo(int64_t &limit, const std::string &path) {
  if (int64_t bytes = 0; std::ifstream(path) >> bytes)
    limit = std::min(limit, bytes);
}

int64_t runtime::readMemoryLimit(const std::string &root) {
  struct sysinfo machine = {};
  sysinfo(&machine);
  auto memory = static_cast<int64_t>(machine.totalram * machine.mem_unit);
  auto swap = static_cast<int64_t>(machine.totalswap * machine.mem_unit);
  int64_t both = memory + swap;
  for (const std::string &folder : findFolders(root, Version::One, "memory")) {
    lowerTo(memory, folder + "memory.limit_in_bytes");
    lowerTo(both, folder + "memory.memsw.limit_in_bytes");
  }
  for (const std::string &folder : findFolders(root, Version::Two, "memory")) {
    lowerTo(memory, folder + "memory.max");
    lowerTo(swap, folder + "memory.swap.max");
  }
  return std::min(memory + swap, both);
}

int64_t runtime::getMemoryLimit() {
  static const int64_t bytes = readMemoryLimit();
  return bytes;
}

int64_t runtime::readCoreQuota(const std::string &root) {
  int64_t cores = INT64_MAX;
  // Without a limit, the quota is -1 or "max".
  auto lowerToRatio = [&](std::istream &quotas, std::istream &periods) {
    if (int64_t quota = 0, period = 0;
        quotas >> quota && periods >> period && quota > 0 && period > 0)
      cores = std::clamp<int64_t>(quota / period, 1, cores);
  };
  for (const std::string &folder : findFolders(root, Version::One, "cpu")) {
    std::ifstream quota(folder + "cpu.cfs_quota_us");
    std::ifstream period(folder + "cpu.cfs_period_us");
    lowerToRatio(quota, period);
  }
  for (const std::string &folder : findFolders(root, Version::Two, "cpu")) {
    std::ifstream both(folder + "cpu.max");
    lowerToRatio(both, both);
  }
  return cores;
}

int64_t runtime::countCores() {
  static const int64_t quota = readCoreQuota();
  cpu_set_t allowed;
  // It fails on a machine with more cores than the set has bits.
  int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : std::thread::hardware_concurrency();
  return std::clamp<int64_t>(cores, 1, quota);
}
