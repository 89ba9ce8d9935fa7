#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/memory_budget.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

class DenseOps;
class DensityOps;
class BasisOps;
class BlockOps;
class GaussTransformOps;
class KernelOps;
class LossOps;
class NetOps;
class ShiftOps;
class SmoOps;
class SpatialOps;
namespace tasks {
struct Any;
}

/// The operators that each back end writes for its own hardware, by family.
struct Operators {
    std::shared_ptr<const KernelOps> kernels;
    std::shared_ptr<const BlockOps> blocks;
    std::shared_ptr<const DenseOps> dense;
    std::shared_ptr<const LossOps> losses;
    std::shared_ptr<const SmoOps> smo;
    std::shared_ptr<const SpatialOps> spatial;
    std::shared_ptr<const GaussTransformOps> gauss_transforms;
    std::shared_ptr<const DensityOps> densities;
    std::shared_ptr<const BasisOps> bases;
    std::shared_ptr<const ShiftOps> shifts;
    std::shared_ptr<const NetOps> nets;
};

/// One device: its memory and its families of operators.
///
/// Work is queued in the order of the calling thread's calls. Whatever writes to host memory has finished on return.
class Backend {
public:
    explicit Backend(Operators operators) : operators_(std::move(operators)) {}
    virtual ~Backend() = default;

    /// "cpu" or "cuda:N".
    virtual std::string name() const = 0;
    virtual MemorySpace space() const = 0;
    virtual MemoryBudget budget() const = 0;
    /// The float64 multiply-adds that take about a quarter of a second: longer work is cut up, so that it can be
    /// stopped.
    virtual double operations_per_slice() const = 0;
    /// How many times faster float32 is. A factor of 2 is within what the cost rules know, and counts as 1.
    virtual double float64_slowdown() const = 0;

    double operations_per_slice(DType dtype) const {
        return operations_per_slice() * (dtype == DType::float32 ? float64_slowdown() : 1);
    }
    /// Whether a float64 solve gains by taking its steps in float32.
    bool has_slow_float64() const { return float64_slowdown() > 1; }

    /// The CPU threads that a call may use, whichever the device.
    virtual int threads() const = 0;
    /// How many host threads it takes to keep the device busy while data streams through it.
    virtual int streams() const = 0;
    /// The same device, for one of `ways` host threads that divide its budget and CPU threads among them.
    virtual std::shared_ptr<const Backend> shared_among(int ways) const = 0;

    const Operators& operators() const { return operators_; }
    const KernelOps& kernels() const { return *operators_.kernels; }
    const BlockOps& blocks() const { return *operators_.blocks; }
    const DenseOps& dense() const { return *operators_.dense; }
    const LossOps& losses() const { return *operators_.losses; }
    const SmoOps& smo() const { return *operators_.smo; }
    const SpatialOps& spatial() const { return *operators_.spatial; }
    const GaussTransformOps& gauss_transforms() const { return *operators_.gauss_transforms; }
    const DensityOps& densities() const { return *operators_.densities; }
    const BasisOps& bases() const { return *operators_.bases; }
    const ShiftOps& shifts() const { return *operators_.shifts; }
    const NetOps& nets() const { return *operators_.nets; }

    /// Runs one of the element-wise operators of ops/device/tasks.hpp.
    virtual void run(const tasks::Any& task) const = 0;

    /// Uninitialised working memory.
    virtual std::shared_ptr<void> allocate(Index bytes) const = 0;
    /// An uninitialised matrix for the caller to keep, which other libraries may use on any stream.
    virtual Matrix allocate_result(DType dtype, Index rows, Index cols) const = 0;

    virtual void zero(void* memory, Index bytes) const = 0;
    virtual void upload(const void* host, void* device, Index bytes) const = 0;
    virtual void download(const void* device, void* host, Index bytes) const = 0;
    /// to(i, :) = from(rows[i], :), or from(i, :) if `rows` (on the host) is empty. Converts the type and follows
    /// any strides. Each view is on the host or on this device.
    virtual void gather(MatrixView from, std::span<const Index> rows, MutableMatrixView to) const = 0;
    /// to = value, and to += factor × from, for views on this device of any type and strides.
    void fill(MutableMatrixView to, double value) const;
    void add_scaled(MatrixView from, double factor, MutableMatrixView to) const;
    /// Waits for the calling thread's work.
    virtual void finish() const = 0;

    /// Runs `work` and waits for what it has queued, even if it throws, as another thread may free that memory next.
    template <class Work>
    void finish_after(const Work& work) const {
        try {
            work();
        } catch (...) {
            finish();
            throw;
        }
        finish();
    }

    /// The bytes that a plan should stay within.
    Index memory_budget() const { return budget().working; }

    void copy(MatrixView from, MutableMatrixView to) const { gather(from, {}, to); }

    Matrix scratch_matrix(DType dtype, Index rows, Index cols) const {
        return {allocate(rows * cols * size_of(dtype)), dtype, rows, cols, space()};
    }

    /// `view` as a contiguous matrix of this type on this device. If it is one already, it is borrowed, not copied.
    Matrix resident(MatrixView view, DType dtype) const {
        if (view.space() == space() && view.dtype() == dtype && view.is_contiguous()) {
            // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a borrowed matrix is only read.
            std::shared_ptr<void> borrowed(std::shared_ptr<void>(), const_cast<void*>(view.data()));
            return {std::move(borrowed), dtype, view.rows(), view.cols(), space()};
        }
        Matrix matrix = scratch_matrix(dtype, view.rows(), view.cols());
        copy(view, matrix.mutable_view());
        return matrix;
    }

private:
    Operators operators_;
};

/// `Backend::float64_slowdown` for a device with this ratio of speeds, which MERCER_FLOAT64_SLOWDOWN overrides.
double float64_slowdown_for(int ratio);

using Backends = std::vector<std::shared_ptr<const Backend>>;

/// A plain array in a device's memory. Copies share it.
template <class T>
class DeviceArray {
public:
    DeviceArray() = default;
    DeviceArray(const Backend& backend, Index size) : memory_(backend.allocate(size * sizeof(T))), size_(size) {}
    DeviceArray(const Backend& backend, std::span<const T> values) : DeviceArray(backend, std::ssize(values)) {
        upload(backend, values);
    }

    T* data() const { return static_cast<T*>(memory_.get()); }
    Index size() const { return size_; }

    void zero(const Backend& backend) const { backend.zero(data(), size_ * sizeof(T)); }
    /// Fills the front of the array.
    void upload(const Backend& backend, std::span<const T> values) const {
        backend.upload(values.data(), data(), values.size_bytes());
    }
    std::vector<T> download(const Backend& backend) const {
        std::vector<T> values(size_);
        backend.download(data(), values.data(), size_ * sizeof(T));
        return values;
    }

private:
    std::shared_ptr<void> memory_;
    Index size_ = 0;
};

}  // namespace mercer
