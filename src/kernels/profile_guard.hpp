#pragma once

#include "math/guard.hpp"
#include "math/kernel_profile.hpp"

namespace mercer {

/// The guard that keeps each value of a distance's profile within `tolerance` of itself, if s errs by up to `error`
/// times the norms. A profile without a tail is 0 from t = `support` on.
Guard guard_for(const Profile& profile, double support, double error, double tolerance);

}  // namespace mercer
