#include "solvers/linear/nystrom_system.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "solvers/linear/conjugate_gradients.hpp"

namespace mercer {
namespace {

/// Adds `fraction` of the trace to the diagonal, or 1 if the trace is 0.
void add_jitter(const Vectors& vectors, double fraction, MutableMatrixView matrix) {
    const double trace = vectors.sums(diagonal_of(matrix)).front();
    require(std::isfinite(trace), "the kernel's values overflow; scale the features down");
    vectors.combine(trace == 0 ? 1 : fraction * trace, vectors.filled(1, 1, 1), 1, diagonal_of(matrix));
}

/// Repeated or close centres make K_cc singular, so it gets the least jitter that outweighs its rounding.
Cholesky factorise_centres(const Vectors& vectors, const Communicator& ranks, const CentreProducts& products,
                           MatrixView centres, const ProgressCallback& progress) {
    for (const double jitter : {1e-15, 1e-13, 1e-11, 1e-9}) {
        Matrix values = products.values(centres, staying_at(progress, 0));
        add_jitter(vectors, jitter, values.mutable_view());
        std::optional<Cholesky> factor = Cholesky::of(vectors, std::move(values), progress);
        if (ranks.all(factor.has_value()) && factor) return std::move(*factor);
    }
    throw InvalidArgument("the kernel is not positive definite on the centres; choose a Gaussian or Matérn kernel");
}

/// Runs `work` on pieces of the rows that fill at most an eighth of the budget, at `values` a row.
void in_pieces(const Backend& backend, Index rows, Index values, const std::function<void(Range)>& work) {
    // A thousandth of a slice, in values, fills a GPU and is soon done on a CPU.
    const Index most = std::min(backend.memory_budget() / 8 / Index{sizeof(double)},
                                std::max(256 * values, static_cast<Index>(backend.operations_per_slice() / 1000)));
    const Index step = std::max<Index>(most / values, 1);
    for (Index first = 0; first < rows; first += step) work(piece_at(first, step, rows));
}

/// Σ_i weights_i y(i, r)², over the rows of all the ranks.
std::vector<double> weighted_squares(const Vectors& parts, const WeightedRows& rows) {
    const Vectors local = parts.whole();
    std::vector<double> totals(rows.y.cols());
    in_pieces(local.backend(), rows.y.rows(), rows.y.cols() + 1, [&](Range piece) {
        const WeightedRows chunk = rows.at(piece);
        Matrix squares = local.copy_of(chunk.y);
        local.apply(Rule::product, squares, squares, squares.mutable_view());
        if (!chunk.weights.empty())
            local.apply(Rule::product, squares, local.copy_of(chunk.weights), squares.mutable_view());
        std::ranges::transform(totals, local.sums(squares), totals.begin(), std::plus());
    });
    parts.add_across_ranks(totals);
    return totals;
}

}  // namespace

NystromSystem::NystromSystem(const Backend& backend, const Communicator& ranks, const Kernel& kernel,
                             MatrixView centres, const ProgressCallback& progress)
    : ranks_(ranks),
      vectors_(Vectors::in_step(backend, ranks)),
      parts_(backend, &ranks),
      size_(centres.rows()),
      products_(backend, kernel, centres),
      whitening_(factorise_centres(vectors_, ranks, products_, centres, progress)) {}

SolveReport NystromSystem::solve(const Problem& problem, MutableMatrixView weights, const ProgressCallback& preparing,
                                 const ProgressCallback& solving) const {
    auto [sample_factor, x] = solve_sample(problem, preparing);
    const Cholesky& factor = sample_factor;
    double done = 0;
    const ProgressCallback poll = [&](double) { solving(done); };

    Matrix b = products_.with_targets(problem.rows, poll);
    parts_.add_across_ranks(b.mutable_view());
    whitening_.solve_half(false, b.mutable_view(), poll);
    factor.solve_half(false, b.mutable_view(), poll);

    // |C⁻¹ b| could not exceed |W^½ y| if C Cᵀ were H. Where the sample misses rows it does, and would hide errors.
    const std::vector<double> limits = weighted_squares(parts_, problem.rows);
    std::vector<double> norms = vectors_.dots(b, b);
    std::vector<double> inverse_norms(norms.size());
    double inflation = 1;
    for (std::size_t r = 0; r < norms.size(); ++r) {
        require(std::isfinite(norms[r] + limits[r]), "y is too large to square; scale it down");
        if (norms[r] > 0) inflation = std::max(inflation, std::sqrt(norms[r] / limits[r]));
        norms[r] = std::sqrt(norms[r]);
        inverse_norms[r] = norms[r] > 0 ? 1 / norms[r] : 0;
    }
    // At length 1 the vectors stay within float32's range, whatever the unit of y.
    const std::vector<double> zeros(norms.size());
    vectors_.combine_columns(inverse_norms, b, zeros, b.mutable_view());
    vectors_.combine_columns(inverse_norms, x, zeros, x.mutable_view());

    const auto product_in = [&](DType dtype) -> LinearMap {
        return [&, dtype](MatrixView in, MutableMatrixView out) {
            apply(problem.rows, problem.alpha, factor, dtype, in, out, poll);
        };
    };
    LinearSystem system{product_in(DType::float64)};
    const bool is_sampled = ranks_.any(!same_points(problem.sample.x, problem.rows.x));
    if (is_sampled && suits_float32(problem, factor, poll)) system.low_precision_product = product_in(DType::float32);
    const double tol = problem.tol / inflation;
    const auto on_step = [&](Index, std::span<const double> residuals) { done = fraction_done(residuals, tol); };
    const CgResult result = conjugate_gradients(vectors_, system, b, x.mutable_view(),
                                                {tol, problem.max_steps, /*warm_start=*/true, on_step});

    factor.solve_half(true, x.mutable_view(), poll);
    whitening_.solve_half(true, x.mutable_view(), poll);
    vectors_.combine_columns(norms, x, zeros, weights);
    return {result.steps, inflation * result.residual};
}

NystromSystem::SampleSolution NystromSystem::solve_sample(const Problem& problem,
                                                          const ProgressCallback& progress) const {
    const Backend& backend = vectors_.backend();
    const Index count = problem.sample.x.rows();
    Matrix gram = vectors_.filled(size_, size_, 0);
    Matrix moments = vectors_.filled(size_, problem.sample.y.cols(), 0);
    in_pieces(backend, count, size_ + moments.cols(), [&](Range rows) {
        const ProgressCallback poll =
            staying_at(progress, static_cast<double>(rows.first) / static_cast<double>(count));
        const WeightedRows chunk = problem.sample.at(rows);
        Matrix values = products_.values(chunk.x, poll);
        Matrix y = vectors_.copy_of(chunk.y);
        if (!chunk.weights.empty()) {
            Matrix roots = vectors_.copy_of(chunk.weights);
            vectors_.apply(Rule::root, roots, roots, roots.mutable_view());
            vectors_.apply(Rule::product, values, roots, values.mutable_view());
            vectors_.apply(Rule::product, y, roots, y.mutable_view());
        }
        in_slices(backend, {0, rows.count}, operations_per_row(size_, size_), poll, [&](Range slice) {
            const MutableMatrixView features = transposed(values.mutable_view().row_range(slice.first, slice.count));
            whitening_.solve_half(false, features, poll);
            vectors_.dense().add_gram(1, features, transposed(gram.mutable_view()));
        });
        vectors_.dense().multiply(1, transposed(values.view()), y, 1, moments.mutable_view());
    });
    parts_.add_across_ranks(gram.mutable_view());
    parts_.add_across_ranks(moments.mutable_view());

    // The jitter matters only where alpha is lost in the rounding of the sum.
    constexpr double jitter = 1e-14;
    vectors_.combine(problem.alpha, vectors_.filled(1, 1, 1), 1, diagonal_of(gram.mutable_view()));
    add_jitter(vectors_, jitter, gram.mutable_view());
    const std::optional<Cholesky> factor = Cholesky::of(vectors_, std::move(gram), staying_at(progress, 1));
    if (!factor) throw IllConditioned("the normal equations of the centres are singular; raise alpha");
    factor->solve_half(false, moments.mutable_view(), staying_at(progress, 1));
    return {*factor, moments};
}

void NystromSystem::apply(const WeightedRows& rows, double alpha, const Cholesky& factor, DType dtype, MatrixView in,
                          MutableMatrixView out, const ProgressCallback& progress) const {
    Matrix x = vectors_.copy_of(in);
    factor.solve_half(true, x.mutable_view(), progress);
    Matrix weights = vectors_.copy_of(x);
    whitening_.solve_half(true, weights.mutable_view(), progress);
    vectors_.backend().copy(products_.normal(rows, dtype, weights, progress), out);
    parts_.add_across_ranks(out);
    whitening_.solve_half(false, out, progress);
    vectors_.combine(alpha, x, 1, out);
    factor.solve_half(false, out, progress);
}

// The preconditioned matrix of the sample is the identity, so what a product changes is its error.
bool NystromSystem::suits_float32(const Problem& problem, const Cholesky& factor,
                                  const ProgressCallback& progress) const {
    constexpr double largest_error = 0.03;
    if (!problem.fits_float32) return false;
    const Matrix signs = random_signs(vectors_, size_, 1, 0);
    Matrix error = vectors_.empty(size_, 1);
    apply(problem.sample, problem.alpha, factor, DType::float32, signs, error.mutable_view(), progress);
    vectors_.combine(-1, signs, 1, error.mutable_view());
    return std::sqrt(vectors_.dot(error, error) / static_cast<double>(size_)) <= largest_error;
}

}  // namespace mercer
