// The files are those of the manual pages cgroups(7) and proc_pid_mountinfo(5).

#include "lib/Runtime/MemoryLimit.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <sys/sysinfo.h>
#include <vector>

using namespace mlir::mesh;

namespace {
enum class Version { One, Two };
} // namespace

static bool listsMemory(const std::string &controllers) {
  return ("," + controllers + ",").find(",memory,") != std::string::npos;
}

/// The path of this process's group in the hierarchy that may limit memory.
static std::string findGroup(const std::string &root, Version version) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') &&
       std::getline(file, path);)
    if (version == Version::Two ? id == "0" : listsMemory(controllers))
      return path;
  return "";
}

/// The folders of this process's group and of its ancestors, as far as they are
/// mounted: a container sees only its own part of the hierarchy.
static std::vector<std::string> findFolders(const std::string &root,
                                            Version version) {
  std::string group = findGroup(root, version) + "/";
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
                       : type == "cgroup" && listsMemory(options);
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
  for (const std::string &folder : findFolders(root, Version::One)) {
    lowerTo(memory, folder + "memory.limit_in_bytes");
    lowerTo(both, folder + "memory.memsw.limit_in_bytes");
  }
  for (const std::string &folder : findFolders(root, Version::Two)) {
    lowerTo(memory, folder + "memory.max");
    lowerTo(swap, folder + "memory.swap.max");
  }
  return std::min(memory + swap, both);
}

int64_t runtime::getMemoryLimit() {
  static const int64_t bytes = readMemoryLimit();
  return bytes;
}
