#include "mercer/kernel_sum.hpp"

#include <initializer_list>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "ops/kernel_operator.hpp"

namespace mercer {
namespace {

/// The GPU that holds some of the inputs, or the host if none does.
MemorySpace common_space(std::initializer_list<MatrixView> inputs) {
    MemorySpace common;
    for (const MatrixView input : inputs) {
        if (input.space().is_host()) continue;
        require(common.is_host() || common == input.space(), "the inputs are on cuda:{} and cuda:{}; move them to one",
                common.gpu(), input.space().gpu());
        common = input.space();
    }
    return common;
}

/// One call on pairs of points: its device, precision and the home of its result.
class PairJob {
public:
    PairJob(const Context& context, MatrixView a, MatrixView b, MatrixView weights)
        : dtype_(common_dtype(common_dtype(a.dtype(), b.dtype()), weights.dtype())),
          space_(common_space({a, b, weights})) {
        require(a.cols() == b.cols(), "the two sets of points have {} and {} features", a.cols(), b.cols());
        require(a.cols() > 0, "the points have no features");
        const double pairs = static_cast<double>(a.rows()) * static_cast<double>(b.rows());
        backend_ = context.impl().backend_for({pairs * operations_per_pair(a.cols(), weights.cols()), space_});
    }

    const Backend& backend() const { return *backend_; }
    DType dtype() const { return dtype_; }
    Matrix allocate_result(Index rows, Index cols) const {
        return space_.is_host() ? Matrix(dtype_, rows, cols) : backend_->allocate_result(dtype_, rows, cols);
    }

private:
    DType dtype_;
    MemorySpace space_;
    std::shared_ptr<const Backend> backend_;
};

/// A column of ones that takes no memory, and does not raise the precision of a result.
MatrixView ones(Index rows) {
    static constexpr float one = 1;
    return {&one, DType::float32, rows, 1, 0, 0};
}

}  // namespace

Matrix kernel_sum(const Context& context, MatrixView targets, MatrixView sources, std::optional<MatrixView> weights,
                  const KernelSumOptions& options) {
    const MatrixView columns = weights.value_or(ones(sources.rows()));
    require(columns.rows() == sources.rows(), "there are {} sources, but {} rows of weights", sources.rows(),
            columns.rows());
    const PairJob job(context, targets, sources, columns);
    Matrix sums = job.allocate_result(targets.rows(), columns.cols());
    KernelOperator(options.kernel, sources, "sources", job.dtype())
        .sum(job.backend(), targets, columns, sums.mutable_view(), {"targets"},
             [&](double share) { context.impl().report("summing", share); });
    return sums;
}

Matrix kernel_matrix(const Context& context, MatrixView a, MatrixView b, const Kernel& kernel) {
    const PairJob job(context, a, b, ones(b.rows()));
    Matrix values = job.allocate_result(a.rows(), b.rows());
    KernelOperator(kernel, b, a.data() == b.data() ? "a" : "b", job.dtype())
        .matrix(job.backend(), a, values.mutable_view(), {"a"},
                [&](double share) { context.impl().report("computing", share); });
    return values;
}

Matrix kernel_matrix(const Context& context, MatrixView a, const Kernel& kernel) {
    return kernel_matrix(context, a, a, kernel);
}

}  // namespace mercer
