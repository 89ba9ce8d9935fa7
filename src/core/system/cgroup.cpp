// The files are those of cgroups(7) and proc_pid_mountinfo(5).

#include "core/system/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>

namespace mercer {
namespace {

namespace fs = std::filesystem;

/// Version 1 writes "no limit" as about 2^63.
constexpr Index unlimited = Index{1} << 62;

/// Nothing for a file that is absent, and for "max" or -1, which mean no limit.
std::optional<Index> number_in(const fs::path& file) {
    Index value = 0;
    return std::ifstream(file) >> value && value >= 0 && value < unlimited ? std::optional(value) : std::nullopt;
}

bool lists(const std::string& items, const std::string& item) {
    return ("," + items + ",").find("," + item + ",") != std::string::npos;
}

/// The process's group in the hierarchy of a version 1 controller, or for "" in that of version 2.
std::optional<fs::path> group_of(const fs::path& root, const std::string& controller) {
    std::ifstream groups(root / "proc/self/cgroup");
    std::string number;
    std::string controllers;
    std::string path;
    while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path)) {
        if (lists(controllers, controller)) return path;
    }
    return std::nullopt;
}

/// The folders of the process's groups and of their ancestors, as far up as they are mounted.
std::vector<fs::path> group_folders(const fs::path& root) {
    std::vector<fs::path> folders;
    std::ifstream mounts(root / "proc/self/mountinfo");
    for (std::string line; std::getline(mounts, line);) {
        const std::size_t dash = line.find(" - cgroup");
        if (dash == std::string::npos) continue;
        std::string unused;
        std::string mounted_group;
        std::string mount_point;
        std::string type;
        std::string options;
        std::istringstream(line) >> unused >> unused >> unused >> mounted_group >> mount_point;
        std::istringstream(line.substr(dash)) >> unused >> type >> unused >> options;
        for (const std::string controller : {"", "memory", "cpu"}) {
            if (controller.empty() ? type != "cgroup2" : !lists(options, controller)) continue;
            const std::optional<fs::path> group = group_of(root, controller);
            if (!group) continue;
            folders.push_back(root / fs::path(mount_point).relative_path());
            for (const fs::path& name : group->lexically_relative(mounted_group)) {
                if (name == "." || name == "..") break;  // A container sees its own group at the mount point.
                folders.push_back(folders.back() / name);
            }
        }
    }
    return folders;
}

}  // namespace

Cgroup::Cgroup(const fs::path& root) {
    for (const fs::path& folder : group_folders(root)) read_limits(folder);
}

void Cgroup::read_limits(const fs::path& folder) {
    for (const std::string_view name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
        if (const auto bytes = number_in(folder / name))
            memory_limits_.push_back({folder, *bytes, name.ends_with("bytes")});
    }
    Index quota = 0;
    Index period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
        quota = number_in(folder / "cpu.cfs_quota_us").value_or(0);
        period = number_in(folder / "cpu.cfs_period_us").value_or(0);
    }
    if (quota <= 0 || period <= 0) return;
    const double cpus = static_cast<double>(quota) / static_cast<double>(period);
    cpu_quota_ = std::min(cpus, cpu_quota_.value_or(cpus));
}

std::optional<Index> Cgroup::memory_limit() const {
    if (memory_limits_.empty()) return std::nullopt;
    return std::ranges::min_element(memory_limits_, {}, &MemoryLimit::bytes)->bytes;
}

std::optional<Index> Cgroup::available_memory() const {
    std::optional<Index> least;
    for (const auto& [folder, bytes, is_version_1] : memory_limits_) {
        const auto used = number_in(folder / (is_version_1 ? "memory.usage_in_bytes" : "memory.current"));
        const auto cached = is_version_1
                                ? sum_of_fields(folder / "memory.stat", {"total_active_file", "total_inactive_file"})
                                : sum_of_fields(folder / "memory.stat", {"active_file", "inactive_file"});
        const Index left = std::clamp<Index>(bytes - used.value_or(0) + cached.value_or(0), 0, bytes);
        least = std::min(left, least.value_or(left));
    }
    return least;
}

const Cgroup& process_cgroup() {
    static const Cgroup group;
    return group;
}

std::optional<Index> sum_of_fields(const fs::path& file, std::initializer_list<std::string_view> keys) {
    std::optional<Index> sum;
    std::ifstream fields(file);
    for (std::string key; fields >> key; fields.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
        if (Index value = 0; std::ranges::count(keys, key) > 0 && fields >> value) sum = sum.value_or(0) + value;
    }
    return sum;
}

}  // namespace mercer
