#include "models/sharded_sum.hpp"

#include "core/checks.hpp"
#include "models/host_rows.hpp"
#include "ops/device/sharded_rows.hpp"
#include "ops/pairs/kernel_product.hpp"

namespace mercer {
namespace {

/// One array of which each rank has some rows.
class Visitors {
public:
    Visitors(const Communicator& ranks, const Backend& backend, MatrixView local_rows, std::string_view name,
             bool must_be_finite = true)
        : ranks_(ranks), local_(sharded_shape(ranks, local_rows, name).dtype, local_rows.rows(), local_rows.cols()) {
        if (!local_rows.empty()) backend.copy(local_rows, local_.mutable_view());
        if (must_be_finite) require_finite_rows(local_, name);
    }

    /// A piece from every rank.
    Matrix in_turn(int turn) const {
        const Range piece = share_of(local_.rows(), ranks_.size(), turn);
        return std::get<Matrix>(all_rows(ranks_, Matrix::copy_of(local_.view().row_range(piece.first, piece.count))));
    }

private:
    const Communicator& ranks_;
    Matrix local_;
};

}  // namespace

Matrix sum_over_ranks(const Context& context, Reduction reduction, MatrixView sources,
                      std::optional<MatrixView> weights, MemorySpace space, const LocalSum& local_sum) {
    const Communicator& ranks = *context.impl().communicator;
    if (ranks.is_alone()) return local_sum(context, sources, weights);
    return ranks.together([&] {
        require(!weights || weights->rows() == sources.rows(), "there are {} sources, but {} rows of weights",
                sources.rows(), weights.value_or(sources).rows());
        ranks.require_same("whether there are weights", weights ? "yes" : "no");
        ranks.require_same("whether the weights are logarithms", reduction == Reduction::log_sum_exp ? "yes" : "no");
        const Context alone = context.impl().alone();
        const auto backend = context.impl().backend_for({0, space});
        const Visitors points(ranks, *backend, sources, "sources");
        std::optional<Visitors> point_weights;
        const bool are_logs = reduction == Reduction::log_sum_exp;
        if (weights) point_weights.emplace(ranks, *backend, *weights, are_logs ? "log_weights" : "weights", !are_logs);

        Matrix result;
        Matrix total;
        for (int turn = 0; turn < ranks.size(); ++turn) {
            const Matrix visiting = points.in_turn(turn);
            const Matrix visiting_weights = point_weights ? point_weights->in_turn(turn) : Matrix();
            result = local_sum(alone, visiting, weights ? std::optional(visiting_weights.view()) : std::nullopt);
            Matrix part(DType::float64, result.rows(), result.cols());
            if (part.view().empty()) continue;
            backend->copy(result, part.mutable_view());
            if (turn == 0) {
                total = part;
            } else {
                merge_sums(reduction, part, total.mutable_view());
            }
        }
        if (result.view().empty()) return result;
        if (result.space() != space) result = backend->allocate_result(result.dtype(), result.rows(), result.cols());
        backend->copy(total, result.mutable_view());
        backend->finish();
        return result;
    });
}

}  // namespace mercer
