#pragma once

#include "core/context_impl.hpp"
#include "mercer/kernel_pca.hpp"

namespace mercer {

/// The public `fit`, for options that have been checked.
KernelPcaModel train(const Context& context, MatrixView x, const KernelPcaOptions& options);

/// Where predicting these rows runs.
std::string prediction_device(const Context& context, const KernelPcaModel& model, MatrixView x);

/// A host copy of finite rows, each at length 1 unless it is 0.
Matrix directions_of(const Context::Impl& context, MatrixView rows, std::string_view name);

/// v √λ.
Matrix training_components(const KernelPcaParts& parts);

}  // namespace mercer
