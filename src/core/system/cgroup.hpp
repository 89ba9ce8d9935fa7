#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer {

/// What Docker, Kubernetes, Slurm or systemd allow this process: the tightest limits of its own control group and of
/// those above it, in versions 1 and 2.
class Cgroup {
public:
    /// `root` stands for "/".
    explicit Cgroup(const std::filesystem::path& root = "/");

    /// In CPUs, and maybe a fraction of one.
    std::optional<double> cpu_quota() const { return cpu_quota_; }
    std::optional<Index> memory_limit() const;
    /// What is left of that limit now. Cached pages of files count as free.
    std::optional<Index> available_memory() const;

private:
    struct MemoryLimit {
        std::filesystem::path folder;
        Index bytes;
        bool is_version_1;
    };

    void read_limits(const std::filesystem::path& folder);

    std::optional<double> cpu_quota_;
    std::vector<MemoryLimit> memory_limits_;
};

/// This process's, as it was at the first call.
const Cgroup& process_cgroup();

/// The sum of the numbers that follow these keys, in a file of the kernel's that has a key and a number on each line.
std::optional<Index> sum_of_fields(const std::filesystem::path& file, std::initializer_list<std::string_view> keys);

}  // namespace mercer
