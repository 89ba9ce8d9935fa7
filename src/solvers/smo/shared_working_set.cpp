#include "solvers/smo/shared_working_set.hpp"

#include <algorithm>

namespace mercer {
namespace {

/// A wide set's two blocks of kernel values take a quarter of any rank's budget at most.
int capacity_for(const Communicator& ranks, const Backend& backend) {
    Index capacity = backend.smo().preferred_capacity(1, false);
    while (capacity > DualBatch::smo_capacity &&
           2 * capacity * capacity * size_of(DType::float64) > backend.memory_budget() / 4)
        capacity /= 2;
    return static_cast<int>(std::ranges::min(ranks.each(capacity)));
}

}  // namespace

SharedWorkingSet::SharedWorkingSet(const Communicator& ranks, const Backend& backend, int groups)
    : capacity(capacity_for(ranks, backend)), groups_(groups) {}

std::vector<double> SharedWorkingSet::optimise(const RowShard& shard, const DualPart& set, int width,
                                               DualStatus& status) {
    const Backend& backend = shard.backend();
    const auto size = static_cast<int>(set.count());
    std::vector<Index> order = numbers_in({0, size});
    const std::unique_ptr<KernelRows> rows = shard.rows_of(set.rows, order);
    const DType dtype = rows->costs().dtype;
    if (!state_ || state_->batch().dtype != dtype) {
        const std::vector<double> zeros(Index{3} * 2 * capacity);
        const DualLayout layout{0, {0, 1}, {Range{0, capacity}, Range{capacity, capacity}}};
        state_.emplace(backend, alone_, std::vector{layout}, MatrixView(zeros.data(), 3, Index{2} * capacity), capacity,
                       groups_, dtype);
    }
    DualBatch batch = state_->batch();
    batch.capacity = width;
    batch.measures_gain = capacity > DualBatch::smo_capacity;

    std::vector<int> members(size);
    for (int i = 0; i < size; ++i) members[i] = static_cast<int>(set.variables[i].side) * capacity + i;
    backend.upload(members.data(), batch.set, size * Index{sizeof(int)});
    std::vector<double> values(Index{2} * capacity);
    const Index bytes = std::ssize(values) * Index{sizeof(double)};
    const auto upload = [&](double DualPart::Variable::* field, double* array) {
        for (int i = 0; i < size; ++i) values[members[i]] = set.variables[i].*field;
        backend.upload(values.data(), array, bytes);
    };
    upload(&DualPart::Variable::bound, batch.bounds);
    upload(&DualPart::Variable::linear, batch.gradient);
    upload(&DualPart::Variable::coefficient, batch.coefficients);
    state_->change_status([&](int, DualStatus& inner) {
        inner = status;
        inner.set_size = size;
    });

    const KernelRows::Choice all = rows->choose(backend, {size}, 0);
    rows->block(backend, *all, *all, {batch.blocks, dtype, size, size, width, 1, backend.space()});
    backend.smo().optimise(batch);

    state_->read_status();
    const DualStatus& reached = state_->status().front();
    status.steps = reached.steps;
    status.set_size = size;
    status.moved = reached.moved;
    status.gain = reached.gain;
    backend.download(batch.coefficients, values.data(), bytes);
    std::vector<double> coefficients(size);
    std::ranges::transform(members, coefficients.begin(), [&](int v) { return values[v]; });
    return coefficients;
}

}  // namespace mercer
