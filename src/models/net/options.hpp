#pragma once

#include <array>

#include "mercer/network.hpp"

namespace mercer {

// As Python and the command line spell them, in the order of the enumerations.
inline constexpr std::array activation_names = {"identity", "logistic", "tanh", "relu"};
inline constexpr std::array link_names = {"identity", "exp", "logistic", "softmax"};
inline constexpr std::array net_solver_names = {"adam", "sgd", "lbfgs"};
inline constexpr std::array schedule_names = {"constant", "invscaling", "adaptive", "step", "cosine"};
inline constexpr std::array augment_names = {"none", "affine", "elastic"};

/// Throws `InvalidArgument` for a value out of range, or options that do not go together.
void check_options(const NetOptions& options);

}  // namespace mercer
