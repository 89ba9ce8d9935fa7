#include "solvers/linear/cholesky.hpp"
#include "solvers/linear/conjugate_gradients.hpp"
#include "solvers/linear/kernel_inverse.hpp"

namespace mercer {
namespace {

class DirectInverse final : public KernelInverse {
public:
    DirectInverse(std::shared_ptr<const KernelSystem> system, Cholesky factor)
        : system_(std::move(system)), factor_(std::move(factor)) {}

    bool is_direct() const override { return true; }
    std::optional<double> exact_log_determinant() const override { return factor_.log_determinant(); }

    std::unique_ptr<KernelInverse> extended(const std::shared_ptr<const KernelSystem>& larger,
                                            const ProgressCallback& progress) const override {
        const Range added{system_->size(), larger->size() - system_->size()};
        const Vectors& vectors = larger->vectors();
        if (factor_.bytes_to_extend(added.count) > vectors.backend().memory_budget()) return nullptr;
        Matrix rows = vectors.empty(added.count, larger->size());
        larger->kernel_rows(larger->points().row_range(added.first, added.count), rows.mutable_view(),
                            staying_at(progress, 0));
        vectors.combine(1, larger->noise().row_range(added.first, added.count), 1,
                        diagonal_of(rows.mutable_view().col_range(added.first, added.count)));
        std::optional<Cholesky> factor = factor_.extended(vectors, rows.mutable_view(), progress);
        return factor ? std::make_unique<DirectInverse>(larger, std::move(*factor)) : nullptr;
    }

    SolveReport solve(MatrixView b, MutableMatrixView x, double /*tol*/, const Resumption& /*resumption*/,
                      const ProgressCallback& progress) const override {
        backend().copy(b, x);
        factor_.solve(x, progress);
        return check_solution(*system_, b, x, staying_at(progress, 1));
    }

    Determinant determinant(MatrixView b, MutableMatrixView x, double /*wanted_error*/,
                            const ProgressCallback& progress) const override {
        backend().copy(b, x);
        factor_.solve(x, progress);
        const auto strip = [this](Range rows, double factor, MutableMatrixView out,
                                  const ProgressCallback& strip_progress) {
            backend().fill(out, 0);
            backend().fill(diagonal_of(out.col_range(0, rows.count)), factor);
            factor_.solve(transposed(out), strip_progress);
        };
        return {factor_.log_determinant(), 0, strip};
    }

    void condition(MutableMatrixView rows, MutableMatrixView prior, double /*tol*/,
                   const ProgressCallback& progress) const override {
        factor_.solve_half(false, transposed(rows), progress);
        subtract_products(system_->vectors(), transposed(rows), transposed(rows), prior, staying_at(progress, 1));
    }

private:
    const Backend& backend() const { return system_->vectors().backend(); }

    std::shared_ptr<const KernelSystem> system_;
    Cholesky factor_;
};

}  // namespace

std::unique_ptr<KernelInverse> direct_inverse(std::shared_ptr<const KernelSystem> system,
                                              const ProgressCallback& progress) {
    std::optional<Cholesky> factor = Cholesky::of(system->vectors(), system->stored(staying_at(progress, 0)), progress);
    if (!factor) throw IllConditioned("the kernel matrix plus its diagonal is not positive definite");
    return std::make_unique<DirectInverse>(std::move(system), std::move(*factor));
}

void subtract_products(const Vectors& vectors, MatrixView a, MatrixView b, MutableMatrixView prior,
                       const ProgressCallback& progress) {
    if (prior.cols() == 1) {
        Matrix products = vectors.empty(prior.rows(), 1);
        vectors.dense().column_dots(a, b, transposed(products.mutable_view()));
        vectors.combine(-1, products, 1, prior);
        return;
    }
    Matrix products = vectors.filled(prior.rows(), prior.cols(), 0);
    in_slices(vectors.backend(), {0, a.rows()}, operations_per_row(a.cols(), b.cols()), progress, [&](Range rows) {
        vectors.dense().multiply(1, transposed(a.row_range(rows.first, rows.count)),
                                 b.row_range(rows.first, rows.count), 1, products.mutable_view());
    });
    vectors.combine(-1, products, 1, prior);
}

SolveReport check_solution(const KernelSystem& system, MatrixView b, MutableMatrixView x,
                           const ProgressCallback& progress) {
    const auto product = [&](MatrixView in, MutableMatrixView out) { system.apply(DType::float64, in, out, progress); };
    return {0, conjugate_gradients(system.vectors(), {product}, b, x, {.max_steps = 0, .warm_start = true}).residual};
}

}  // namespace mercer
