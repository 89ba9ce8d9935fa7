#pragma once

#include <utility>

#include "ops/device/backend.hpp"

namespace mercer::test {

/// Passes every call to another back end. A test overrides what it wants to watch or to break.
class ForwardingBackend : public Backend {
public:
    explicit ForwardingBackend(const std::shared_ptr<const Backend>& to) : ForwardingBackend(to, to->operators()) {}
    ForwardingBackend(std::shared_ptr<const Backend> to, Operators operators)
        : Backend(std::move(operators)), to_(std::move(to)) {}

    std::string name() const override { return to_->name(); }
    MemorySpace space() const override { return to_->space(); }
    MemoryBudget budget() const override { return to_->budget(); }
    double operations_per_slice() const override { return to_->operations_per_slice(); }
    double float64_slowdown() const override { return to_->float64_slowdown(); }
    int threads() const override { return to_->threads(); }
    int streams() const override { return to_->streams(); }
    std::shared_ptr<const Backend> shared_among(int ways) const override { return to_->shared_among(ways); }
    void run(const tasks::Any& task) const override { to_->run(task); }
    std::shared_ptr<void> allocate(Index bytes) const override { return to_->allocate(bytes); }
    Matrix allocate_result(DType dtype, Index rows, Index cols) const override {
        return to_->allocate_result(dtype, rows, cols);
    }
    void zero(void* memory, Index bytes) const override { to_->zero(memory, bytes); }
    void upload(const void* from, void* to, Index bytes) const override { to_->upload(from, to, bytes); }
    void download(const void* from, void* to, Index bytes) const override { to_->download(from, to, bytes); }
    void gather(MatrixView from, std::span<const Index> rows, MutableMatrixView to) const override {
        to_->gather(from, rows, to);
    }
    void finish() const override { to_->finish(); }

private:
    std::shared_ptr<const Backend> to_;
};

}  // namespace mercer::test
