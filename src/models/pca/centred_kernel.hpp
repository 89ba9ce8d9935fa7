#pragma once

#include <optional>
#include <vector>

#include "ops/device/vectors.hpp"
#include "ops/pairs/symmetric_blocks.hpp"

namespace mercer {

/// H K H, where H subtracts the mean of a vector: the Gram matrix of the points' images about their mean.
class CentredKernel {
public:
    struct Options {
        DType dtype = DType::float64;  ///< Of the kernel's values.
        Index columns = 0;             ///< Of a product, at most.
        bool keeps_values = false;
    };

    /// Without a kernel, `x` is K itself, which is multiplied in float64. The back end and `x` must outlive the object.
    CentredKernel(const Backend& backend, const std::optional<Kernel>& kernel, MatrixView x, const Options& options);

    /// out = H K H in. Both are float64, on the device.
    void apply(MatrixView in, MutableMatrixView out, const ProgressCallback& progress);
    /// The whole of H K H, if the values are float64.
    Matrix stored(const ProgressCallback& progress);

    // These are known after either call above.

    /// Of the columns of K.
    const std::vector<double>& means() const { return means_; }
    /// About what values of this type change an eigenvalue by, or add to a residual, given the largest eigenvalue.
    double rounding(DType dtype, double largest) const;

private:
    void multiply(MatrixView in, MutableMatrixView out, const ProgressCallback& progress);
    void centre_columns(MutableMatrixView matrix) const;

    Vectors vectors_;
    Matrix kept_x_;
    MatrixView x_;
    // The first of these that is set makes the products.
    std::optional<SymmetricBlocks> blocks_;
    std::optional<PairOperator> pairs_;
    std::vector<double> means_;
};

}  // namespace mercer
