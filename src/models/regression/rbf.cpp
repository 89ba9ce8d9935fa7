#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/random.hpp"
#include "core/retry.hpp"
#include "kernels/kernel_families.hpp"
#include "models/host_rows.hpp"
#include "models/regression/expansion.hpp"
#include "models/regression/fit.hpp"
#include "models/results.hpp"
#include "solvers/linear/cholesky.hpp"
#include "solvers/optimize/levenberg_marquardt.hpp"

// The fit works on centred rows in units of the kernel's scale, and on a target of mean square 1. There
// ∂k(z, x)/∂z = (x - z) k(z, x), so a product with the Jacobian or its transpose is one kernel sum of 1 + d columns.

namespace mercer {
namespace {

/// Row c of the parameters is a weight and then its centre.
class Network {
public:
    Network(const Vectors& vectors, const Matrix& rows, Matrix targets, double alpha, ProgressCallback poll)
        : vectors_(vectors),
          rows_(rows),
          ones_and_rows_(vectors.filled(rows.rows(), 1 + rows.cols(), 1)),
          targets_(std::move(targets)),
          alpha_(alpha),
          poll_(std::move(poll)),
          over_rows_(Kernel::gaussian(), rows_, {"X"}, DType::float64) {
        vectors.combine(1, rows, 0, rest_of(ones_and_rows_.mutable_view()));
    }

    /// Sets the weights to the best for their centres.
    void fit_weights(MutableMatrixView parameters, const ProgressCallback& progress) const {
        const Index count = parameters.rows();
        const Matrix centres = vectors_.copy_of(rest_of(parameters));
        const PairOperator over_centres(Kernel::gaussian(), centres, {"the centres"}, DType::float64);
        require_room(vectors_.backend(), count * count * Index{sizeof(double)}, "this number of centres");
        Matrix gram = vectors_.filled(count, count, 0);
        Matrix weights = vectors_.filled(count, 1, 0);
        const Index step =
            rows_at_once(vectors_.backend(), count * Index{sizeof(double)}, static_cast<double>(count * count));
        for (Index first = 0; first < rows_.rows(); first += step) {
            Matrix values = vectors_.empty(piece_at(first, step, rows_.rows()).count, count);
            over_centres.matrix(vectors_.backend(), {rows_.view().row_range(first, values.rows()), {"X"}},
                                values.mutable_view(), staying_at(progress, static_cast<double>(first) / rows_.rows()));
            vectors_.dense().add_gram(1, transposed(values.view()), transposed(gram.mutable_view()));
            vectors_.dense().multiply(1, transposed(values.view()), targets_.view().row_range(first, values.rows()), 1,
                                      weights.mutable_view());
        }
        const double jitter = 1e-12 * vectors_.whole().sums(diagonal_of(gram.view())).front();
        vectors_.combine(1, vectors_.filled(1, 1, alpha_ + jitter), 1, diagonal_of(gram.mutable_view()));
        const std::optional<Cholesky> factor = Cholesky::of(vectors_, gram, staying_at(progress, 1));
        if (!factor) throw InvalidArgument("the centres' kernels are not independent; raise alpha");
        factor->solve(weights.mutable_view(), staying_at(progress, 1));
        vectors_.combine(1, weights, 0, first_of(parameters));
    }

    Linearisation linearise(MatrixView column) const {
        const auto at = std::make_shared<const Point>(vectors_, as_parameters(column));
        Matrix residuals = sums_at_rows(*at, at->weights);
        vectors_.combine(-1, targets_, 1, residuals.mutable_view());
        Linearisation made{
            (vectors_.dot(residuals, residuals) + alpha_ * vectors_.whole().dot(at->weights, at->weights)) / 2,
            vectors_.empty(column.rows(), 1),
            {}};
        pull_back(*at, residuals, at->weights, as_parameters(made.gradient.mutable_view()));
        made.normal = [this, at](MatrixView in, MutableMatrixView out) {
            pull_back(*at, push_forward(*at, as_parameters(in)), first_of(as_parameters(in)), as_parameters(out));
        };
        return made;
    }

private:
    struct Point {
        Point(const Vectors& vectors, MatrixView parameters)
            : weights(vectors.copy_of(first_of(parameters))),
              centres(vectors.copy_of(rest_of(parameters))),
              over_centres(Kernel::gaussian(), centres, {"the centres"}, DType::float64) {}

        Matrix weights;
        Matrix centres;
        PairOperator over_centres;
    };

    template <class Void>
    static BasicMatrixView<Void> first_of(BasicMatrixView<Void> view) {
        return view.col_range(0, 1);
    }
    template <class Void>
    static BasicMatrixView<Void> rest_of(BasicMatrixView<Void> view) {
        return view.col_range(1, view.cols() - 1);
    }
    template <class Void>
    BasicMatrixView<Void> as_parameters(BasicMatrixView<Void> column) const {
        const Index width = ones_and_rows_.cols();
        return {column.data(), column.dtype(), column.rows() / width, width, width, 1, column.space()};
    }

    Matrix row_dots(MatrixView a, MatrixView b) const {
        Matrix dots = vectors_.empty(a.rows(), 1);
        vectors_.dense().column_dots(transposed(a), transposed(b), transposed(dots.mutable_view()));
        return dots;
    }

    Matrix sums_at_rows(const Point& at, MatrixView weights) const {
        Matrix sums = vectors_.empty(rows_.rows(), weights.cols());
        at.over_centres.reduce(vectors_.backend(), Reduction::sum, {rows_, {"X"}, true}, weights, sums.mutable_view(),
                               poll_);
        return sums;
    }

    /// J (δw, δz) = (1, x) · Σ_c k(z_c, x) (δw_c - w_c δz_c·z_c, w_c δz_c).
    Matrix push_forward(const Point& at, MatrixView change) const {
        Matrix weights = vectors_.copy_of(change);
        const MutableMatrixView moves = rest_of(weights.mutable_view());
        vectors_.apply(Rule::product, moves, at.weights, moves);
        vectors_.combine(-1, row_dots(moves, at.centres), 1, first_of(weights.mutable_view()));
        return row_dots(sums_at_rows(at, weights), ones_and_rows_);
    }

    /// With (s, t) = Σ_i k(z_c, x_i) r_i (1, x_i), row c of Jᵀ r is (s, w_c (t - s z_c)). The penalty adds to s.
    void pull_back(const Point& at, MatrixView residuals, MatrixView penalised, MutableMatrixView out) const {
        Matrix weights = vectors_.empty(rows_.rows(), out.cols());
        vectors_.apply(Rule::product, residuals, ones_and_rows_, weights.mutable_view());
        over_rows_.reduce(vectors_.backend(), Reduction::sum, {at.centres, {"the centres"}}, weights, out, poll_);
        vectors_.apply(Rule::product, first_of(out), at.centres, rest_of(out), -1);
        vectors_.apply(Rule::product, rest_of(out), at.weights, rest_of(out));
        vectors_.combine(-1, rest_of(out), 0, rest_of(out));
        vectors_.combine(alpha_, penalised, 1, first_of(out));
    }

    const Vectors& vectors_;
    Matrix rows_;
    Matrix ones_and_rows_;
    Matrix targets_;
    double alpha_;
    ProgressCallback poll_;
    PairOperator over_rows_;
};

std::vector<double> gaussian_scales(const Kernel& kernel, Index dims) {
    const BasicKernel* part = lone_part(kernel);
    require(part != nullptr && part->family == Family::gaussian,
            "a radial basis network takes one Gaussian kernel, not {}", readable_text(kernel));
    operations_per_pair(kernel, dims, 1);  // Checks the number of scales.
    const std::vector<double>& scale = part->scale;
    require(std::isfinite(std::ranges::max(scale)), "a radial basis network needs finite scales");
    return scale.size() == 1 ? std::vector(dims, scale[0]) : scale;
}

std::vector<Index> random_rows(Index rows, Index count, std::uint64_t seed) {
    RandomBits bits(seed);
    std::vector<Index> order = random_order(rows, bits);
    order.resize(std::min(rows, count));
    return order;
}

RbfModel fit_network(const Context& context, MatrixView x, MatrixView y, const RbfOptions& options) {
    context.impl().communicator->require_alone("a radial basis network");
    require(y.cols() == 1, "a radial basis network takes one target, not {}", y.cols());
    const std::vector<Index> starts = random_rows(x.rows(), options.centers, options.seed);
    constexpr double usual_sums = 500;
    const double pairs = static_cast<double>(x.rows()) * static_cast<double>(starts.size());
    const auto backend = context.impl().backend_for(
        {usual_sums * pairs * operations_per_pair(x.cols(), x.cols()), common_space({x, y})});
    const RegressionData data(*backend, x, y);
    const Vectors vectors(*backend);
    require_room(*backend, 4 * x.rows() * (x.cols() + 1) * Index{sizeof(double)}, "this fit");

    Matrix rows = vectors.copy_of(x);
    const Matrix scales = vectors.column_of(gaussian_scales(options.kernel, x.cols()));
    const Matrix means = vectors.column_of(backend->kernels().column_means(rows));
    vectors.combine(-1, transposed(means.view()), 1, rows.mutable_view());
    vectors.apply(Rule::quotient, rows, transposed(scales.view()), rows.mutable_view());
    Matrix targets = vectors.copy_of(y);
    const double size = std::sqrt(vectors.dot(targets, targets) / static_cast<double>(y.rows()));
    require(std::isfinite(size), "y is too large to square; scale it down");
    if (size > 0) vectors.combine(1 / size, targets, 0, targets.mutable_view());

    Matrix parameters = vectors.empty(std::ssize(starts), 1 + x.cols());
    const MutableMatrixView weights = parameters.mutable_view().col_range(0, 1);
    const MutableMatrixView centres = parameters.mutable_view().col_range(1, x.cols());
    backend->gather(rows, starts, centres);
    double done = 0;
    const Network network(vectors, rows, targets, options.alpha,
                          [&](double) { context.impl().report("training", done); });
    network.fit_weights(parameters.mutable_view(),
                        [&](double fraction) { context.impl().report("starting", fraction); });
    const auto count_steps = [&](Index steps) {
        done = static_cast<double>(steps) / static_cast<double>(options.max_iterations);
    };
    const LevenbergMarquardtResult result =
        levenberg_marquardt(vectors.whole(), [&](MatrixView at) { return network.linearise(at); },
                            {&weights.at<double>(0, 0), parameters.rows() * parameters.cols(), 1, backend->space()},
                            {options.max_iterations, options.tol, count_steps});

    vectors.combine(size, weights, 0, weights);
    vectors.apply(Rule::product, centres, transposed(scales.view()), centres);
    vectors.combine(1, transposed(means.view()), 1, centres);
    return RbfModel({data.expansion(*backend, options.kernel, as_result(*backend, centres, x.dtype(), {}), weights),
                     result.iterations, result.gain, result.converged || options.max_iterations == 0, backend->name()});
}

}  // namespace

struct RbfModel::Impl {
    explicit Impl(RbfParts given) : parts(std::move(given)), prepared(parts.expansion) {}

    RbfParts parts;
    PreparedExpansion prepared;
};

RbfModel::RbfModel(RbfParts parts) : impl_(std::make_shared<const Impl>(std::move(parts))) {}

const RbfParts& RbfModel::parts() const { return impl_->parts; }

RbfModel train(const Context& context, MatrixView x, MatrixView y, const RbfOptions& options) {
    return with_retries(context, [&](const Context& attempt) { return fit_network(attempt, x, y, options); });
}

Matrix predict(const Context& context, const RbfModel& model, MatrixView x) {
    return model.impl().prepared.predict(context, x);
}

}  // namespace mercer
