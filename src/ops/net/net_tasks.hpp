#pragma once

#include "math/net_rules.hpp"
#include "ops/device/matrix_tasks.hpp"

// A row of `sums` is what a network's output layer gives before its link, and is contiguous.

namespace mercer::tasks {

/// Replaces the sums by the answers.
struct ApplyLink {
    OutputLink link;
    MutableMatrixView sums;

    MERCER_PORTABLE Shape shape() const { return {sums.rows(), 1, 16 * sums.cols()}; }
    MERCER_PORTABLE void operator()(Index row, Index /*col*/) const {
        const Outputs<> outputs{static_cast<int>(sums.cols())};
        sums.dtype() == DType::float32 ? apply_link(link, outputs, &sums.at<float>(row, 0))
                                       : apply_link(link, outputs, &sums.at<double>(row, 0));
    }
};

/// The index of each row's likeliest class.
struct ChooseClasses {
    MatrixView sums;
    std::int32_t* classes;

    MERCER_PORTABLE Shape shape() const { return {sums.rows(), 1, sums.cols()}; }
    MERCER_PORTABLE void operator()(Index row, Index /*col*/) const {
        const Outputs<> outputs{static_cast<int>(sums.cols())};
        classes[row] = sums.dtype() == DType::float32 ? likeliest(outputs, &sums.at<float>(row, 0))
                                                      : likeliest(outputs, &sums.at<double>(row, 0));
    }
};

}  // namespace mercer::tasks
