#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "mercer/context.hpp"

namespace mercer::test {

/// Every way to run the operators: each set of CPU instructions, then the GPU with and without its Hopper paths.
std::vector<std::string> all_backends();
/// The best of each device.
inline std::vector<std::string> both_devices() { return {"cpu", "cuda"}; }

/// A test that runs on the back end named by `backend()`, or skips if the machine lacks it.
class OnBackend : public testing::Test {
protected:
    virtual std::string backend() const = 0;

    void SetUp() override;
    void TearDown() override;

    std::string device() const { return backend().starts_with("cuda") ? "cuda" : "cpu"; }
    Context context(ContextOptions options = {}) const {
        options.device = device();
        return Context(std::move(options));
    }
};

class BackendTest : public OnBackend, public testing::WithParamInterface<std::string> {
protected:
    std::string backend() const override { return GetParam(); }
};

inline std::string backend_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace mercer::test
