#pragma once

#include <functional>
#include <vector>

#include "solvers/dual_batch_planner.hpp"

namespace mercer {

/// Solves a wave of a batch's problems in rounds. In each, every unsolved problem picks a working set, runs SMO
/// within it, and updates its whole gradient. Only a few numbers per problem leave the device between rounds.
class WorkingSetSolver {
public:
    WorkingSetSolver(const Context::Impl& context, const Backend& backend, const BatchPlan& plan, Range wave,
                     DType dtype, const DualProblems& problems, const DualOptions& options);

    void solve(KernelValues& values, const std::function<void(double)>& progress);
    void hand_over(DualProblems& problems) const;

private:
    template <class T>
    T* allocate(Index count);
    MutableMatrixView column(double* on_device) const;

    void address(std::vector<Round> rounds);
    void address_all();
    void measure();
    void refresh_gradient(KernelValues& values, const std::function<void()>& poll);
    std::vector<Round> rounds_to_reach(double tolerance) const;
    double share_done();
    double violation(int problem) const { return status_[problem].highest - status_[problem].lowest; }

    const Context::Impl& context_;
    const Backend& backend_;
    std::span<const Index> problems_;
    std::vector<DualLayout> layouts_;
    Index variables_;
    DualOptions options_;

    // On the device.
    std::vector<std::shared_ptr<void>> memory_;
    DualBatch batch_;
    Round* device_rounds_ = nullptr;
    double* device_linear_ = nullptr;

    // On the host.
    Matrix terms_;  ///< The rows are the bounds, the linear term and the start.
    bool starts_from_zero_ = true;
    std::vector<Round> rounds_;
    std::vector<DualStatus> status_;
    std::vector<bool> stalled_;
    std::vector<double> first_violation_;
    double share_done_ = 0;
};

}  // namespace mercer
