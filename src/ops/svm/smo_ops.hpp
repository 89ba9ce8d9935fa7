#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>

#include "ops/svm/dual_batch.hpp"
#include "ops/svm/kernel_rows.hpp"

namespace mercer {

/// The training rows on a device, cut into segments.
struct KernelSource {
    const Backend& backend;
    const KernelRows& rows;
    std::span<const Range> segments;
    /// To be called during long runs of kernel values, on the caller's thread. It may throw to stop them.
    std::function<void()> poll = [] {};
};

/// Up to this many dimensions, a value costs about as much to compute as to read.
inline constexpr Index cheap_dims = 64;

/// Supplies a batch's kernel values.
class KernelValues {
public:
    explicit KernelValues(KernelSource source) : source_(std::move(source)) {}
    virtual ~KernelValues() = default;

    /// How many rounds are worth queueing before the host looks at their results.
    virtual int rounds_at_once() const { return 1; }
    /// block(a, b) = k(set_rows[a], set_rows[b]), for the problems that are working.
    virtual void fill_blocks(const DualBatch& batch) = 0;
    /// gradient[v] += Σ_m gradient_weights[m] k(moved_rows[m], row of v).
    virtual void update_gradient(const DualBatch& batch) = 0;
    /// gradient -= K coefficients.
    virtual void subtract_product(const DualBatch& batch);
    /// Whether the values are cheap, or are being computed again anyway. A shrunk problem computes its own.
    virtual bool are_worth_recomputing() const { return true; }
    /// Whether a gradient computed afresh could be much more accurate than the running one.
    virtual bool may_have_drifted(const DualBatch& /*batch*/, std::span<const DualLayout> /*layouts*/) const {
        return true;
    }

protected:
    const KernelSource& source() const { return source_; }
    /// `fill_blocks` for a lone problem, from its rows.
    void compute_block(const DualBatch& batch) const;

private:
    KernelSource source_;
};

/// The size of a batch, from which a back end tells what storing its kernel values takes.
struct BatchShape {
    RowCosts costs;
    Index capacity = 0;
    Index problems = 0;
    Index variables = 0;  ///< Over all problems.
    Index rows = 0;       ///< Distinct ones.
};

/// The steps of the working-set method, each for a whole batch. Their scalar rules are in math/smo_rules.hpp.
class SmoOps {
public:
    virtual ~SmoOps() = default;

    /// The working-set size that solves fastest here, with kernel values stored or not. It is wide only for one
    /// problem.
    virtual int preferred_capacity(Index problems, bool stored) const = 0;
    /// How many of a batch's problems to advance together.
    virtual Index problems_per_wave(const BatchShape& shape) const = 0;
    /// Whether storing kernel values beats computing them again.
    virtual bool storing_pays(const BatchShape& shape) const = 0;
    /// The least memory that `store_values` can work with.
    virtual double bytes_to_store(const BatchShape& shape) const = 0;
    /// Kernel values shared by all the problems, in at most `budget` bytes. `layouts` is on the host.
    virtual std::unique_ptr<KernelValues> store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                                       int capacity, Index budget) const = 0;

    /// Sets the extremes in each status.
    virtual void measure(const DualBatch& batch) const = 0;
    /// Chooses the working set: the whole problem if it fits. Otherwise up to half the places go to the newest
    /// free members of the last set, and the rest to the most urgent variables.
    virtual void select(const DualBatch& batch) const = 0;
    /// Optimises within the working set, and lists what moved: by SMO with second-order pair selection, or if the set
    /// is wide by accelerated projected gradient.
    virtual void optimise(const DualBatch& batch) const = 0;
    /// Lists the variables v ≡ `piece` (mod `pieces`) as having moved from 0 to their present values.
    virtual void list_coefficients(const DualBatch& batch, int piece, int pieces) const = 0;

    /// `sums` is on the device, with an entry for each problem.
    virtual void add_up(const DualBatch& batch, DualSums* sums) const = 0;
};

inline void KernelValues::compute_block(const DualBatch& batch) const {
    const auto& [backend, rows, segments, poll] = source_;
    // Asking for the size of the set stalls the queue. A narrow one is nearly always full, and stale rows do no harm.
    DualStatus status{.set_size = std::min(batch.capacity, batch.most_variables)};
    if (batch.is_wide()) backend.download(batch.status, &status, sizeof status);
    const int size = status.set_size;
    if (size == 0) return;
    const KernelRows::Choice set = rows.choose(backend, {size, batch.set_rows}, 0);
    rows.block(backend, *set, *set, {batch.blocks, batch.dtype, size, size, batch.capacity, 1, backend.space()});
}

inline void KernelValues::subtract_product(const DualBatch& batch) {
    const auto pieces =
        static_cast<int>(divide_up(batch.most_variables, std::min(batch.capacity, DualBatch::smo_capacity)));
    for (int piece = 0; piece < pieces; ++piece) {
        source_.backend.smo().list_coefficients(batch, piece, pieces);
        update_gradient(batch);
        source_.poll();
    }
}

}  // namespace mercer
