#include "support/backends.hpp"

#include <hwy/targets.h>

#include <cstdlib>
#include <map>

namespace mercer::test {
namespace {

const std::map<std::string, std::int64_t>& instruction_sets() {
    static const std::map<std::string, std::int64_t> sets = {{"cpu_avx512", HWY_AVX3},
                                                             {"cpu_avx2", HWY_AVX2},
                                                             {"cpu_sse4", HWY_SSE4},
                                                             {"cpu_plain", HWY_EMU128 | HWY_SCALAR}};
    return sets;
}

}  // namespace

std::vector<std::string> all_backends() {
    std::vector<std::string> names;
    const std::int64_t supported = hwy::SupportedTargets() | HWY_SCALAR;
    for (const auto& [name, target] : instruction_sets()) {
        if ((supported & target) != 0) names.push_back(name);
    }
    names.insert(names.end(), {"cpu", "cuda", "cuda_general"});
    return names;
}

void OnBackend::SetUp() {
    if (const auto found = instruction_sets().find(backend()); found != instruction_sets().end()) {
        hwy::SetSupportedTargetsForTest(found->second);
    }
    if (backend() == "cuda_general") setenv("MERCER_GENERAL_GPU_CODE", "1", 1);
    if (device() == "cuda" && !why_no_gpu().empty()) {
        ASSERT_EQ(std::getenv("MERCER_REQUIRE_GPU"), nullptr) << why_no_gpu();
        GTEST_SKIP() << "needs a GPU: " << why_no_gpu();
    }
}

void OnBackend::TearDown() {
    hwy::SetSupportedTargetsForTest(0);
    unsetenv("MERCER_GENERAL_GPU_CODE");
}

}  // namespace mercer::test
