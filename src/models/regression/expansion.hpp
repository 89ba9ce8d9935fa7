#pragma once

#include <map>
#include <mutex>
#include <string>

#include "core/context_impl.hpp"
#include "mercer/kernel_regression.hpp"
#include "ops/device/vectors.hpp"
#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// An expansion with its points prepared on first use. It works in float64, since the weights of a fit cancel.
class PreparedExpansion {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit PreparedExpansion(KernelExpansion parts);

    /// Checks that `x` has the model's features.
    std::shared_ptr<const Backend> backend_for(const Context::Impl& context, MatrixView x) const;
    /// Float64, on the device.
    Matrix values(const Context::Impl& context, const Backend& backend, MatrixView x) const;
    /// As `predict` returns them.
    Matrix predict(const Context& context, MatrixView x) const;

private:
    KernelExpansion parts_;
    mutable std::mutex mutex_;
    mutable std::map<std::string, PairOperator> operators_;
};

/// Where predicting these rows runs.
std::string prediction_device(const Context& context, const KernelExpansion& expansion, MatrixView x);

/// Checked host copies of what a regressor learns from. The targets are float64.
struct RegressionData {
    RegressionData(const Backend& backend, MatrixView given_x, MatrixView given_y);

    /// The expansion, with weights that may be on the device, and with its `collapsed` judged on this data.
    KernelExpansion expansion(const Backend& backend, const Kernel& kernel, const Matrix& points,
                              MatrixView weights) const;

    /// The smallest ‖y - mean‖ / ‖y‖ of a target.
    double varying_fraction() const;

    Matrix x;
    Matrix y;
};

}  // namespace mercer
