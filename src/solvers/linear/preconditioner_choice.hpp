#pragma once

#include <memory>

#include "solvers/linear/preconditioner.hpp"

namespace mercer {

/// The preconditioner, low-rank or Vecchia's, under which a solve with this many columns is forecast to cost least,
/// building included. Every rank chooses alike. MERCER_PRECONDITIONER, if it is "nystrom" or "vecchia", fixes the kind.
/// Throws `IllConditioned` if there is too little noise for either.
std::unique_ptr<Preconditioner> choose_preconditioner(const KernelSystem& system, Index columns,
                                                      const ProgressCallback& progress);

}  // namespace mercer
