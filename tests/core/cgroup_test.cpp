#include "core/system/cgroup.hpp"

#include "io/file_test.hpp"

namespace mercer {
namespace {

namespace fs = std::filesystem;

/// A file system with the kernel's files, as systemd, Slurm and Docker set them up.
class CgroupTest : public io_test::FileTest {
protected:
    void put(const fs::path& path, const std::string& text) const {
        fs::create_directories((folder() / path).parent_path());
        std::ofstream(folder() / path) << text << '\n';
    }

    void mount_version_2(const std::string& group) const {
        put("proc/self/mountinfo",
            "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
            "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,memory_recursiveprot");
        put("proc/self/cgroup", "0::" + group);
    }
};

TEST_F(CgroupTest, NoFilesMeanNoLimits) {
    const Cgroup cgroup(folder());
    EXPECT_FALSE(cgroup.cpu_quota() || cgroup.memory_limit() || cgroup.available_memory());
}

TEST_F(CgroupTest, Version2TakesTheTightestOfTheGroupsAbove) {
    mount_version_2("/slurm/job_7/step_0");
    put("sys/fs/cgroup/slurm/memory.max", "9000");
    put("sys/fs/cgroup/slurm/memory.current", "8500");
    put("sys/fs/cgroup/slurm/memory.stat", "anon 8200\nfile 300\ninactive_file 200\nactive_file 100");
    put("sys/fs/cgroup/slurm/cpu.max", "400000 100000");
    put("sys/fs/cgroup/slurm/job_7/memory.max", "4000");
    put("sys/fs/cgroup/slurm/job_7/memory.current", "1000");
    put("sys/fs/cgroup/slurm/job_7/cpu.max", "150000 100000");
    put("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max");
    put("sys/fs/cgroup/slurm/job_7/step_0/cpu.max", "max 100000");
    put("sys/fs/cgroup/slurm/job_8/memory.max", "10");

    const Cgroup cgroup(folder());
    EXPECT_EQ(cgroup.cpu_quota(), 1.5);
    EXPECT_EQ(cgroup.memory_limit(), 4000);
    EXPECT_EQ(cgroup.available_memory(), 800);
}

TEST_F(CgroupTest, Version2InAContainerIsAtTheMountPoint) {
    mount_version_2("/");
    put("sys/fs/cgroup/memory.max", "max");
    put("sys/fs/cgroup/memory.high", "3000");
    put("sys/fs/cgroup/cpu.max", "200000 100000");
    EXPECT_EQ(Cgroup(folder()).memory_limit(), 3000);
    EXPECT_EQ(Cgroup(folder()).cpu_quota(), 2);
}

TEST_F(CgroupTest, Version1HasAHierarchyForEachController) {
    put("proc/self/mountinfo",
        "30 25 0:26 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
        "31 25 0:27 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "32 25 0:28 / /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory");
    put("proc/self/cgroup", "5:cpuset:/\n4:memory:/user/job\n3:cpu,cpuacct:/docker/abc\n0::/");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
    put("sys/fs/cgroup/memory/user/job/memory.limit_in_bytes", "5000");
    put("sys/fs/cgroup/memory/user/job/memory.usage_in_bytes", "3000");
    put("sys/fs/cgroup/memory/user/job/memory.stat", "inactive_file 7\ntotal_inactive_file 500\ntotal_active_file 0");

    const Cgroup cgroup(folder());
    EXPECT_EQ(cgroup.cpu_quota(), 0.5);
    EXPECT_EQ(cgroup.memory_limit(), 5000);
    EXPECT_EQ(cgroup.available_memory(), 2500);

    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
    EXPECT_FALSE(Cgroup(folder()).cpu_quota());
}

}  // namespace
}  // namespace mercer
