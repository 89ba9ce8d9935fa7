// A user's program, written from docs/cpp.md and the headers of the releases. It must go on compiling and linking, so
// add to it and change nothing. It is never run. Positional initialisers hold the order of the members.

#include <mercer/context.hpp>
#include <mercer/density.hpp>
#include <mercer/error.hpp>
#include <mercer/gaussian_process.hpp>
#include <mercer/grid_points.hpp>
#include <mercer/kernel.hpp>
#include <mercer/kernel_regression.hpp>
#include <mercer/kernel_sum.hpp>
#include <mercer/matrix.hpp>
#include <mercer/mean_shift.hpp>
#include <mercer/mercer.hpp>
#include <mercer/model_file.hpp>
#include <mercer/network.hpp>
#include <mercer/network_shape.hpp>
#include <mercer/ranking.hpp>
#include <mercer/segmentation.hpp>
#include <mercer/sparse.hpp>
#include <mercer/sparse_grid.hpp>
#include <mercer/svm.hpp>
#include <mercer/svm_validation.hpp>
#include <mercer/table.hpp>

using namespace mercer;  // NOLINT(google-build-using-namespace): as a user's program would.

namespace {

using Numbers = std::vector<double>;
using Labels = std::vector<Label>;

/// Requires that its arguments have these types.
template <class... Types>
void use(const Types&... /*values*/) {}

template <class Model>
Model through_a_file(const Model& model, const Table& table) {
    save(model, "model");
    save(model, "model", table.encoding);
    const auto [loaded, encoding] = load<Model>("model");
    use<Encoding, Loaded<Model>>(encoding, load<Model>("model"));
    return Model(loaded.parts());
}

struct OneRank : Transport {
    int rank() const override { return 0; }
    int size() const override { return 1; }
    int local_rank() const override { return 0; }
    int local_size() const override { return 1; }
    void all_gather(std::span<const std::byte> /*own*/, std::span<const std::int64_t> /*sizes*/,
                    std::span<std::byte> /*all*/) const override {}
    void sum(std::span<double> /*values*/) const override {}
};

struct NoStore : CheckpointStore {
    std::string name() const override { return "nowhere"; }
    std::string load() const override { return {}; }
    void save(std::string_view /*bytes*/) const override {}
};

Context contexts() {
    for (const DeviceInfo& device : devices())
        use<std::string, std::string, std::int64_t>(device.name, device.description, device.memory);
    use<std::string, std::string_view>(why_no_gpu(), version());
    use(Context(), mpi_transport(), mpi_transport(0), checkpoint_file("state"));
    use<Error, Error, Error, Error, Error, Error>(InvalidArgument(""), FileError(""), FormatError(""), DeviceError(""),
                                                  OutOfMemory(""), Cancelled());
    return Context({.device = "cpu",
                    .threads = 1,
                    .max_memory = 0,
                    .on_progress = [](const Progress& progress) { use(progress.stage, progress.fraction); },
                    .should_stop = [] { return false; },
                    .transport = std::make_shared<OneRank>(),
                    .checkpoint = std::make_shared<NoStore>(),
                    .checkpoint_seconds = 60,
                    .on_warning = [](std::string_view /*message*/) {}});
}

Table tables() {
    const Table table = read_table("data", {.target = "y",
                                            .has_target = true,
                                            .columns = {"a"},
                                            .ignore = {"b"},
                                            .categorical = {"c"},
                                            .header = true,
                                            .missing = Missing::mean,
                                            .normalize = Normalize::standard,
                                            .dtype = DType::float32,
                                            .labels = "labels",
                                            .max_rows = -1,
                                            .like = std::nullopt,
                                            .allow_sparse = true,
                                            .separator = ',',
                                            .decimal = DecimalMark::point,
                                            .date_order = DateOrder::day_first,
                                            .context = Context()});
    use(Missing::error, Missing::drop, Normalize::none, Normalize::range, DecimalMark::comma, DateOrder::month_first);
    use<Matrix, Numbers, Labels, Index, Index>(table.x, table.y, class_labels(table), table.rows(), table.features());
    use(table.labels, table.feature_names, table.qid, table.warnings, table.source, table.lines, table.sparse,
        table.encoding.target_offset(), table.encoding.target_scale());
    return read_table("data", {.like = table.encoding});
}

void matrices(MatrixView x) {
    Matrix owned(DType::float64, 2, 2);
    const MutableMatrixView view = owned.mutable_view();
    view.at<double>(0, 0) = x(0, 0) + owned(0, 0);
    use(x.data(), x.dtype(), x.rows(), x.cols(), x.row_stride(), x.col_stride(), x.space().is_host(), x.space().gpu(),
        x.empty(), x.is_contiguous());
    use<MatrixView, MatrixView, MatrixView, MatrixView>(x.row_range(0, 1), x.col_range(0, 1), view, owned.view());
    use(MatrixView(&view.at<double>(0, 0), 1, 1, MemorySpace::cuda(0)),
        MatrixView(x.data(), dtype_of<float>, 1, 1, 1, 1), size_of(owned.dtype()));
    use(Matrix::copy_of(x), Matrix(std::make_shared<double>(), DType::float64, 1, 1, owned.space()));
    const SparseMatrix sparse({0}, {}, owned, 3);
    const auto& [row_starts, columns, values, cols] = sparse.view();
    use(SparseMatrix::from_dense(x), to_dense(SparseView{row_starts, columns, values, cols}), sparse.rows(),
        sparse.cols(), sparse.dtype());
}

void sums(const Context& context, MatrixView x) {
    const Kernel kernel =
        2 * Kernel::gaussian({1, 2}) * Kernel::periodic(1, 7) + Kernel::matern(1, 2.5) * 3.0 + Kernel::parse("linear");
    use(Kernel::rbf(1), Kernel::epanechnikov(), Kernel::tophat(), Kernel::absdiff(), Kernel::sentropic(1, true),
        Kernel::linear(), Kernel::polynomial(3, 1, 0), Kernel::sigmoid(1, 0), kernel.to_string(),
        PerFeature(Numbers{1}).values());
    use<Matrix, Matrix, Matrix, Matrix>(kernel_sum(context, x, x), kernel_sum(context, x, x, x, {kernel, 1e-4}),
                                        kernel_sum_gradient(context, x, x, x, kernel),
                                        kernel_logsumexp(context, x, x, x, kernel));
    const Batch batch{.problems = 1, .targets = x, .sources = x};
    use<Matrix, Matrix, Matrix, Matrix, Matrix>(
        kernel_logsumexp(context, x, x, LogWeights(x), kernel), kernel_sum(context, batch, x, kernel),
        kernel_sum_gradient(context, batch), kernel_logsumexp(context, batch, x),
        kernel_logsumexp(context, batch, LogWeights(x)));
    const KernelOperator square(context, x, kernel);
    use<Matrix, Matrix, Matrix, Matrix>(kernel_matrix(context, x, x, kernel), kernel_matrix(context, x, kernel),
                                        square.apply(context, x),
                                        KernelOperator(context, x, x).apply_transposed(context, x));
    use(square.rows(), square.cols());
}

void svms(const Context& context, const Table& table, const Labels& labels) {
    const Samples x = table.x;
    use(Samples(SparseMatrix()).sparse(), Samples(Precomputed{table.x}).precomputed(), x.dense(), x.rows(), x.cols(),
        x.values());
    const SvcOptions classes{
        Kernel::linear(), 1, 1e-3, -1, {{1, 2.0}}, 0.5, true, 0, true, Chunking{.size = 4096, .keep = 0.05}};
    const SvcModel svc = through_a_file(fit(context, x, labels, classes, table.y), table);
    use(classes.kernel, classes.C, classes.tol, classes.max_iter, classes.class_weight, classes.nu, classes.probability,
        classes.seed, classes.shrinking, classes.chunking);
    use<Labels, Matrix, Matrix>(predict(context, svc, x), decision_function(context, svc, x),
                                predict_proba(context, svc, x));
    const SvcParts& parts = svc.parts();
    use(parts.classes, parts.support_counts, parts.coefficients, parts.intercepts, parts.sigmoid_slopes,
        parts.sigmoid_offsets, parts.from_nu);
    use(parts.support.kernel, parts.support.vectors, parts.support.rows, parts.support.count(),
        parts.support.features());
    use(parts.summary.objectives, parts.summary.iterations, parts.summary.equivalents, parts.summary.violation,
        parts.summary.converged, parts.summary.device);

    const SvrOptions numbers{.kernel = {},
                             .C = 1,
                             .epsilon = 0.1,
                             .tol = 1e-3,
                             .max_iter = -1,
                             .nu = {},
                             .probability = true,
                             .seed = 0,
                             .shrinking = true,
                             .chunking = {}};
    const SvrModel svr = through_a_file(fit(context, x, table.y, numbers), table);
    use<Numbers, Numbers, double>(predict(context, svr, x), svr.parts().coefficients,
                                  svr.parts().intercept + svr.parts().laplace_scale.value_or(0));
    const OneClassModel region = through_a_file(
        fit(context, x,
            OneClassOptions{.kernel = {}, .nu = 0.5, .tol = 1e-3, .max_iter = -1, .shrinking = true, .chunking = {}}),
        table);
    use<Labels, Numbers, Numbers, double>(predict(context, region, x), decision_function(context, region, x),
                                          region.parts().coefficients, region.parts().intercept);

    const std::vector<Fold> folds = {Fold{.training_rows = {0}, .test_rows = {1}}, make_folds(9, 3)[0],
                                     make_stratified_folds(labels, 3, 0)[0]};
    const Validation found =
        cross_validate(context, x, labels, classes, folds, SvmGrid{.kernels = {Kernel::linear()}, .Cs = {1}}, table.y);
    use(cross_validate(context, x, table.y, numbers, folds), found.answers, found.scores, found.best, found.violation,
        found.converged, found.device);
}

void regressions(const Context& context, const Table& table, MatrixView x) {
    const auto [solution, summary] = kernel_solve(
        context, x, x, {.kernel = Kernel::gaussian(), .ridge = 1, .tol = 1e-4, .solver = LinearSolver::cg});
    use<Matrix, LinearSolver, LinearSolver>(solution, LinearSolver::automatic, LinearSolver::cholesky);
    use(summary.solver, summary.iterations, summary.residual, summary.converged, summary.device);
    const KernelRidgeModel ridge = through_a_file(
        fit(context, x, x, KernelRidgeOptions{.kernel = Kernel::linear(), .alpha = {1}, .tol = 1e-4, .solver = {}},
            table.y),
        table);
    const KernelExpansion& expansion = ridge.parts().expansion;
    use(predict(context, ridge, x), ridge.parts().summary, expansion.kernel, expansion.points, expansion.weights,
        expansion.collapsed);
    const RbfModel rbf = through_a_file(
        fit(context, x, x,
            RbfOptions{
                .centers = 9, .kernel = Kernel::gaussian(), .alpha = 1, .tol = 0.1, .max_iterations = 9, .seed = 0}),
        table);
    use(predict(context, rbf, x), rbf.parts().expansion, rbf.parts().iterations, rbf.parts().gain,
        rbf.parts().converged, rbf.parts().device);

    const GaussianProcessModel gp = through_a_file(fit(context, x, x,
                                                       GaussianProcessOptions{.kernel = Kernel::gaussian(),
                                                                              .alpha = {1},
                                                                              .normalize_y = true,
                                                                              .learn_kernel = true,
                                                                              .fixed = {"scale"},
                                                                              .learn_noise = true,
                                                                              .noise = 1,
                                                                              .restarts = 0,
                                                                              .seed = 0,
                                                                              .solver = {},
                                                                              .tol = 1e-4}),
                                                   table);
    use<Matrix, Matrix, Matrix, Matrix>(predict(context, gp, x), predict_deviation(context, gp, x, false),
                                        predict_covariance(context, gp, x), sample(context, gp, x, 1, 0));
    const GaussianProcessParts& parts = gp.parts();
    use(parts.expansion, parts.targets, parts.offsets, parts.scales, parts.alpha, parts.noise, parts.solver, parts.tol,
        parts.summary, parts.likelihood, parts.learning_converged);
    use<double, double>(log_marginal_likelihood(context, gp).value,
                        log_marginal_likelihood(context, gp).standard_error);

    const RankerModel ranker = through_a_file(
        fit(context, x, table.y, RankerOptions{.alpha = 1, .grades = 2, .tol = 1e-7, .max_iterations = 9}, table.qid),
        table);
    use<Matrix, Numbers, double, double>(predict(context, ranker, x), ranker.grades_of(table.y),
                                         wmw(table.y, table.y, table.qid), ndcg(table.y, table.y, table.qid, 10));
    const RankerParts& ranks = ranker.parts();
    use(ranks.weights, ranks.grade_edges, ranks.dtype, ranks.pairs, ranks.iterations, ranks.gradient, ranks.converged,
        ranks.device);
}

void densities(const Context& context, const Table& table, MatrixView x) {
    using enum DensityKernel;
    use(gaussian, tophat, epanechnikov, exponential, linear, cosine, matern32, matern52, BandwidthRule::silverman,
        BandwidthRule::sheather_jones, BandwidthRule::cv);
    const KernelDensityModel kde = through_a_file(
        fit(context, x,
            KernelDensityOptions{
                .bandwidth = BandwidthRule::scott, .kernel = gaussian, .atol = 0, .rtol = 0, .contamination = 0.1},
            table.y),
        table);
    use<Matrix, Matrix, Numbers>(predict(context, kde, x), sample(kde, 1, 0),
                                 sheather_jones(context, x, {.exact = true}));
    const KernelDensityParts& parts = kde.parts();
    use(parts.kernel, parts.bandwidth, parts.points, parts.weights, parts.atol, parts.rtol, parts.log_offset,
        parts.outlier_threshold, parts.device);

    const MeanShiftModel modes = through_a_file(fit(context, x,
                                                    MeanShiftOptions{.bandwidth = 1,
                                                                     .kernel = MeanShiftKernel::tophat,
                                                                     .seeds = x,
                                                                     .bin_seeding = false,
                                                                     .min_bin_freq = 1,
                                                                     .cluster_all = true,
                                                                     .max_iter = 9}),
                                                table);
    const MeanShiftParts& found = modes.parts();
    use(MeanShiftKernel::gaussian, predict(context, modes, x), found.kernel, found.bandwidth, found.centres,
        found.labels, found.iterations, found.unconverged, found.device);
    const Segmentation regions =
        segment_image(context, x, 1, {.spatial = 8, .color = 7, .min_region = 20, .white = 255});
    use(regions.labels, regions.filtered, regions.colors, regions.device);
}

void linear_svms(const Context& context, const Table& table, const Labels& labels) {
    const LinearSvcOptions options{.C = 1,
                                   .squared_loss = true,
                                   .penalty = LinearPenalty::l1,
                                   .class_weight = {{1, 2}},
                                   .fit_intercept = true,
                                   .intercept_scaling = 1,
                                   .tol = 1e-4,
                                   .max_iter = 9};
    const LinearSvcModel classifier = through_a_file(fit(context, table.x, labels, options, table.y), table);
    const LinearSvrModel regressor = through_a_file(
        fit(context, table.x, table.y, LinearSvrOptions{.C = 1, .squared_loss = false, .epsilon = 0}), table);
    use<Matrix, Matrix, Labels>(predict(context, regressor, table.x), decision_function(context, classifier, table.x),
                                predict(context, classifier, table.x));
    const LinearSvmParts& parts = static_cast<const LinearSvmModel&>(regressor).parts();
    use(parts.weights, parts.intercepts, parts.classes, parts.dtype, parts.iterations, parts.gap, parts.converged,
        parts.device, LinearPenalty::l2);
}

void grids(const Context& context, const Table& table, MatrixView x, const Labels& labels) {
    const SparseGridOptions options{.level = 3,
                                    .basis = GridBasis::hat,
                                    .alpha = 1,
                                    .penalty = GridPenalty::level,
                                    .refinements = 0,
                                    .refine_points = 1,
                                    .coarsen_threshold = 0,
                                    .early_stopping = true,
                                    .validation_fraction = 0.1,
                                    .n_iter_no_change = 3,
                                    .seed = 0,
                                    .tol = 1e-6,
                                    .max_iter = 9};
    const SparseGridRegressorModel regressor =
        through_a_file(fit(context, x, table.y, SparseGridRegressorOptions{options}, table.y), table);
    const SparseGridClassifierModel classifier =
        through_a_file(fit(context, x, labels, SparseGridClassifierOptions{options}), table);
    use<Matrix, Matrix, Labels>(predict(context, regressor, x), decision_function(context, classifier, x),
                                predict(context, classifier, x));
    const SparseGridParts& parts = static_cast<const SparseGridModel&>(regressor).parts();
    use(parts.low, parts.high, parts.coefficients, parts.classes, parts.iterations, parts.residual, parts.converged,
        parts.validation_errors, parts.device);
    use(parts.grid.basis, parts.grid.features, parts.grid.levels, parts.grid.indices, parts.grid.size(),
        GridBasis::modified, GridBasis::boundary, GridPenalty::identity);
}

void networks(const Context& context, const Table& table, MatrixView x, const Labels& labels) {
    const NetOptions options{.hidden_layer_sizes = {9},
                             .activation = Activation::relu,
                             .solver = NetSolver::adam,
                             .alpha = 0,
                             .batch_size = 1,
                             .learning_rate = Schedule::constant,
                             .learning_rate_init = 1,
                             .power_t = 1,
                             .decay = 1,
                             .decay_every = 1,
                             .max_iter = 1,
                             .max_fun = 1,
                             .shuffle = true,
                             .seed = 0,
                             .tol = 0,
                             .n_iter_no_change = 1,
                             .momentum = 0,
                             .nesterovs_momentum = true,
                             .beta_1 = 0,
                             .beta_2 = 0,
                             .epsilon = 1,
                             .early_stopping = true,
                             .validation_fraction = 0.1,
                             .init_deviation = 0,
                             .image_shape = ImageShape{.height = 1, .width = 1, .channels = 1},
                             .augment = Augment::none,
                             .max_shift = 0,
                             .max_rotation = 0,
                             .max_scaling = 0,
                             .elastic_deviation = 1,
                             .elastic_factor = 0,
                             .transform = [](MutableMatrixView /*rows*/) {},
                             .start = std::nullopt,
                             .incremental = false};
    use(Activation::identity, Activation::logistic, Activation::tanh, NetSolver::sgd, NetSolver::lbfgs, Augment::affine,
        Augment::elastic, Schedule::invscaling, Schedule::adaptive, Schedule::step, Schedule::cosine,
        OutputLink::identity, OutputLink::exp, OutputLink::logistic, OutputLink::softmax);
    const NetClassifierOptions classes{
        options, {ConvLayer{.maps = 1, .size = 5, .stride = 2}}, false, {{1, 2.0}}, labels};
    const NetClassifierModel classifier = through_a_file(fit(context, x, labels, classes, table.y), table);
    const NetRegressorModel regressor = through_a_file(fit(context, x, x, NetRegressorOptions{options, false}), table);
    use(classes.conv_layers, classes.squared_error, classes.class_weight, classes.classes,
        NetRegressorOptions().poisson, fit(context, x, x, simard_net()).is_multilabel());
    use<Labels, Matrix, Matrix>(predict(context, classifier, x), predict_proba(context, classifier, x),
                                predict(context, regressor, x));
    const NetModel& net = regressor;
    const auto& [shape, weights, known, history, optimizer] = net.parts();
    use(net.layers(), net.weights(0), net.biases(0), weights, known, shape.features, shape.image, shape.convolutions,
        shape.hidden, shape.outputs, shape.activation, shape.link);
    use(history.loss_curve, history.validation_scores, history.loss, history.iterations, history.rows_seen,
        history.converged, history.collapsed, history.device);
    use(optimizer.moments, optimizer.steps, optimizer.epochs, optimizer.stalls, optimizer.cuts);
}

}  // namespace

int main() try {
    const Context context = contexts();
    const Table table = tables();
    matrices(table.x);
    sums(context, table.x);
    svms(context, table, class_labels(table));
    linear_svms(context, table, class_labels(table));
    regressions(context, table, table.x);
    densities(context, table, table.x);
    grids(context, table, table.x, class_labels(table));
    networks(context, table, table.x, class_labels(table));
} catch (const std::exception&) {
    return 1;
}
