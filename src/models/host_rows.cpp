#include "models/host_rows.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/checks.hpp"
#include "core/numeric.hpp"
#include "models/input_checks.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer {

void require_finite_rows(MatrixView rows, std::string_view name) {
    with_type(rows.dtype(), [&]<class T>(T) {
        const std::span values(static_cast<const T*>(rows.data()), rows.rows() * rows.cols());
        // x - x has no bit set unless x is NaN or infinite. Unlike isfinite, this vectorises in both precisions.
        using Bits = std::conditional_t<sizeof(T) == sizeof(float), std::uint32_t, std::uint64_t>;
        Bits bits = 0;
        for (const T value : values) bits |= std::bit_cast<Bits>(value - value);  // NOLINT(misc-redundant-expression)
        if (bits == 0) return;
        const auto bad = std::ranges::find_if(values, [](T value) { return !std::isfinite(value); });
        throw InvalidArgument(fmt::format("{} contains NaN or infinity, in the row with index {}", name,
                                          (bad - values.begin()) / rows.cols()));
    });
}

Matrix host_copy(const Backend& backend, MatrixView rows, DType dtype, std::string_view name) {
    require_rows_and_features(rows.rows(), rows.cols(), name);
    Matrix copy(dtype, rows.rows(), rows.cols());
    backend.copy(rows, copy.mutable_view());
    return copy;
}

Matrix checked_host_copy(const Backend& backend, MatrixView rows, DType dtype, std::string_view name) {
    Matrix copy = host_copy(backend, rows, dtype, name);
    require_finite_rows(copy, name);
    return copy;
}

PooledRows::PooledRows(const Context::Impl& context, MatrixView local_rows, std::string_view name) : view_(local_rows) {
    const Communicator& ranks = *context.communicator;
    if (ranks.is_alone()) return;
    Matrix on_host(sharded_shape(ranks, local_rows, name).dtype, local_rows.rows(), local_rows.cols());
    if (!local_rows.empty()) context.backend_for({0, local_rows.space()})->copy(local_rows, on_host.mutable_view());
    require_finite_rows(on_host, name);
    storage_ = std::get<Matrix>(all_rows(ranks, on_host));
    view_ = storage_;
}

void require_room(const Backend& backend, Index bytes, std::string_view purpose) {
    const MemoryBudget budget = backend.budget();
    if (bytes <= budget.limit) return;
    if (budget.is_given) {
        throw OutOfMemory(fmt::format("max_memory is {}, and {} needs about {}", readable_size(budget.limit), purpose,
                                      readable_size(bytes)));
    }
    throw OutOfMemory(fmt::format("{} needs about {}, and the memory available on {} is {}", purpose,
                                  readable_size(bytes), backend.name(), readable_size(budget.limit)));
}

Index rows_at_once(const Backend& backend, Index bytes_per_row, double operations_per_row) {
    const auto by_time = static_cast<Index>(backend.operations_per_slice() / operations_per_row);
    return std::max<Index>(std::min(backend.memory_budget() / 4 / bytes_per_row, by_time), 1);
}

}  // namespace mercer
