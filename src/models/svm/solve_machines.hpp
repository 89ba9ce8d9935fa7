#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "core/checkpoint.hpp"
#include "models/svm/training_set.hpp"
#include "solvers/smo/chunked_start.hpp"

namespace mercer {

/// How a fit's problems are started and recorded.
struct SolvePlan {
    std::string_view stage;  ///< For the progress bar.
    std::optional<Chunking> chunking = {};
    Checkpoint* checkpoint = nullptr;
    const std::map<Index, DualStart>* starts = nullptr;  ///< For some of the problems.
};

/// Solves the problems on this rank's rows and those of the others. Each starts from the checkpoint if it is in there,
/// or else from chunks, and always ends in the exact solver.
void solve_machines(const Context::Impl& context, const TrainingRows& rows, const Formulation& formulation,
                    DualProblems& problems, const SolvePlan& plan);

}  // namespace mercer
