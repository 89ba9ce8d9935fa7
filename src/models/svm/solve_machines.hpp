#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "core/checkpoint.hpp"
#include "models/svm/training_set.hpp"
#include "solvers/smo/chunked_start.hpp"

namespace mercer {

/// Solutions on float32 kernel values, from which float64 goes on.
struct Float32Solutions {
    std::map<Index, DualStart> starts;  ///< For some of the problems.
    bool meet_tolerance = false;        ///< Whether they are expected to, so that a check is all that is left.
};

/// How a fit's problems are started and recorded.
struct SolvePlan {
    std::string_view stage;  ///< For the progress bar.
    std::optional<Chunking> chunking = {};
    Checkpoint* checkpoint = nullptr;
    const Float32Solutions* earlier = nullptr;
    std::optional<double> tolerance = {};  ///< In place of the formulation's.
};

/// Solves the problems on this rank's rows and those of the others. Each starts from its earlier solution, or else
/// from the checkpoint or from chunks, and always ends in the exact solver.
void solve_machines(const Context::Impl& context, const TrainingRows& rows, const Formulation& formulation,
                    DualProblems& problems, const SolvePlan& plan);

}  // namespace mercer
