#pragma once

#include <memory>
#include <span>
#include <vector>

#include "solvers/smo/dual_solver.hpp"

namespace mercer {

/// Owns the arrays of a `DualBatch`, and mirrors its problems' status on the host.
class DualState {
public:
    /// The rows of `terms` are the bounds, the linear term and the start of all the problems, end to end.
    /// The gradient is left as the linear term.
    DualState(const Backend& backend, const Communicator& communicator, std::vector<DualLayout> layouts,
              MatrixView terms, int capacity, int groups, DType dtype);

    /// The memory of the arrays.
    static double bytes_needed(const BatchShape& shape);
    /// The layouts with their offsets.
    static std::vector<DualLayout> end_to_end(std::span<const DualLayout> layouts);

    const Backend& backend() const { return backend_; }
    const Communicator& communicator() const { return communicator_; }
    const DualBatch& batch() const { return batch_; }
    std::span<const DualLayout> layouts() const { return layouts_; }
    Index variables() const { return layouts_.back().offset + layouts_.back().variables(); }
    /// One of the batch's arrays with a value per variable.
    MutableMatrixView column(double* values) const { return {values, variables(), 1, backend_.space()}; }

    std::span<const DualStatus> status() const { return status_; }
    void change_status(const std::function<void(int, DualStatus&)>& change);
    /// Reads the status that the device has reached. Throws `InvalidArgument` if a gradient is not finite.
    void read_status();

    void list_all();
    /// Lists the problems that are working, and returns whether there are any.
    bool list_working();

    /// g = p, for all the problems.
    void reset_gradient();
    std::vector<DualSums> add_up();

private:
    template <class T>
    T* allocate(Index count);
    void list(std::vector<int> problems);

    const Backend& backend_;
    const Communicator& communicator_;
    std::vector<DualLayout> layouts_;
    std::vector<std::shared_ptr<void>> memory_;
    DualBatch batch_;
    int* device_listed_ = nullptr;
    std::vector<int> listed_;
    std::vector<DualStatus> status_;
};

}  // namespace mercer
