#pragma once

#include <string>
#include <vector>

#include "support/reference.hpp"

namespace mercer::test {

struct KernelInput {
    ReferenceKernel kernel;
    Matrix targets;
    Matrix sources;
    Matrix weights;
    bool accurate_to_result = false;  ///< The weights are random, so the promise holds against the result too.
};

struct KernelCase {
    std::string name;
    std::function<KernelInput(DType)> make;
};

/// The one list of inputs that every back end must get right, in both precisions.
const std::vector<KernelCase>& kernel_cases();

}  // namespace mercer::test
