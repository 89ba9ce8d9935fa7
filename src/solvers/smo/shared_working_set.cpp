#include "solvers/smo/shared_working_set.hpp"

#include <algorithm>
#include <numeric>

namespace mercer {

std::vector<double> SharedWorkingSet::optimise(const RowShard& shard, const DualPart& set, DualStatus& status) {
    const Backend& backend = shard.backend();
    const auto size = static_cast<int>(set.count());
    std::vector<Index> order(size);
    std::iota(order.begin(), order.end(), 0);
    const std::unique_ptr<KernelRows> rows = shard.rows_of(set.rows, order);
    const DType dtype = rows->costs().dtype;
    if (!state_ || state_->batch().dtype != dtype) {
        const std::vector<double> zeros(3 * 2 * capacity);
        const DualLayout layout{0, {0, 1}, {Range{0, capacity}, Range{capacity, capacity}}};
        state_.emplace(backend, alone_, std::vector{layout}, MatrixView(zeros.data(), 3, 2 * capacity), capacity,
                       groups_, dtype);
    }
    const DualBatch& batch = state_->batch();

    std::vector<int> members(size);
    for (int i = 0; i < size; ++i) members[i] = static_cast<int>(set.variables[i].side) * capacity + i;
    backend.upload(members.data(), batch.set, size * Index{sizeof(int)});
    std::vector<double> values(2 * capacity);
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
    rows->block(backend, *all, *all, {batch.blocks, dtype, size, size, capacity, 1, backend.space()});
    backend.smo().optimise(batch);

    state_->read_status();
    status.steps = state_->status().front().steps;
    backend.download(batch.coefficients, values.data(), bytes);
    std::vector<double> coefficients(size);
    std::ranges::transform(members, coefficients.begin(), [&](int v) { return values[v]; });
    return coefficients;
}

}  // namespace mercer
