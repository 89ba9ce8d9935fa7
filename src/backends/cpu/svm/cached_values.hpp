#pragma once

#include <map>
#include <vector>

#include "backends/cpu/svm/row_cache.hpp"
#include "ops/svm/smo_ops.hpp"

namespace mercer::cpu {

/// Kernel values computed on demand, one row against one segment at a time, and shared by every problem that
/// covers the segment. Most rows never enter a working set, so most of the matrix is never computed. The rows that
/// all problems miss in a round are computed together, at the speed of a matrix product.
class CachedValues final : public KernelValues {
public:
    CachedValues(const KernelSource& source, std::span<const DualLayout> layouts, int capacity, Index budget);

    /// The memory taken whatever is cached, and by one working set's rows for every problem.
    static double fixed_bytes(const BatchShape& shape);
    static double bytes_per_set(const BatchShape& shape);

    void fill_blocks(const DualBatch& batch) override;
    void update_gradient(const DualBatch& batch) override;
    bool are_worth_recomputing() const override;
    bool may_have_drifted(const DualBatch& batch, std::span<const DualLayout> layouts) const override;

private:
    struct Segment {
        KernelRows::Choice points;
        RowCache cache;
        std::map<int, Index> key_shifts;  ///< From a row of each segment that meets this one to its key in the cache.
    };
    class Side;

    /// Makes present, for every problem, the first `status.*count` rows of its list against both its segments.
    void fetch(const DualBatch& batch, const Index* lists, int DualStatus::* count);
    template <class T>
    void fill_block(const DualBatch& batch, int problem) const;

    void compute(const Backend& backend, std::span<const Index> rows, const ChosenRows& columns,
                 std::span<void* const> places) const;

    int threads_;
    std::shared_ptr<const Backend> one_thread_;
    RowCosts costs_;
    std::map<int, Segment> segments_;
    std::map<std::array<int, 2>, double> squared_moves_;  ///< Their sum, by a problem's segments.
};

}  // namespace mercer::cpu
