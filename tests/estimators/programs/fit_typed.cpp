// fit_typed KIND DATA MODEL fits through the typed interface, with the settings of tests/cli/test_one_model.py.

#include <iostream>
#include <mercer/mercer.hpp>

using namespace mercer;  // NOLINT(google-build-using-namespace): as a user's program would.

namespace {

template <class Options>
Options net(Options options) {
    options.hidden_layer_sizes = {6, 3};
    options.activation = Activation::tanh;
    options.batch_size = 16;
    options.max_iter = 4;
    options.seed = 7;
    return options;
}

Estimator fit_kind(const std::string& kind, const Table& table) {
    const Context cpu({.device = "cpu", .threads = 1});
    const MatrixView x = table.x;
    const MatrixView y(table.y.data(), table.rows(), 1);
    const Kernel kernel = Kernel::matern(2, 2.5);
    const auto typed = [](const auto& model) { return Estimator(model); };
    if (kind == "svc")
        return typed(
            fit(cpu, x, class_labels(table),
                SvcOptions{.kernel = kernel, .C = 10, .class_weight = {{1, 3}}, .probability = true, .seed = 7}));
    if (kind == "nu-svc") return typed(fit(cpu, x, class_labels(table), SvcOptions{.kernel = kernel, .nu = 0.3}));
    if (kind == "svr") return typed(fit(cpu, x, table.y, SvrOptions{.kernel = kernel, .C = 3, .epsilon = 0.2}));
    if (kind == "nu-svr") return typed(fit(cpu, x, table.y, SvrOptions{.kernel = kernel, .C = 3, .nu = 0.3}));
    if (kind == "one-class") return typed(fit(cpu, x, OneClassOptions{.kernel = kernel, .nu = 0.2}));
    if (kind == "linear-svc")
        return typed(fit(cpu, x, class_labels(table),
                         LinearSvcOptions{.C = 3, .penalty = LinearPenalty::l1, .class_weight = {{1, 3}}}));
    if (kind == "linear-svr")
        return typed(fit(cpu, x, table.y, LinearSvrOptions{.C = 3, .epsilon = 0.2, .intercept_scaling = 5}));
    if (kind == "gp")
        return typed(fit(cpu, x, y,
                         GaussianProcessOptions{
                             .kernel = 2 * kernel, .alpha = {0.01}, .learn_noise = true, .restarts = 1, .seed = 7}));
    if (kind == "gp-classifier")
        return typed(fit(cpu, x, class_labels(table),
                         GaussianProcessClassifierOptions{.kernel = 2 * kernel, .restarts = 1, .seed = 7}));
    if (kind == "kernel-ridge") return typed(fit(cpu, x, y, KernelRidgeOptions{.kernel = kernel, .alpha = {0.1}}));
    if (kind == "kernel-pca")
        return typed(fit(cpu, x, KernelPcaOptions{.components = 3, .kernel = kernel, .fit_inverse_transform = true}));
    if (kind == "rbf")
        return typed(
            fit(cpu, x, y, RbfOptions{.centers = 5, .kernel = Kernel::gaussian(2), .max_iterations = 3, .seed = 7}));
    if (kind == "rank") return typed(fit(cpu, x, table.y, RankerOptions{.alpha = 2, .grades = 3}));
    if (kind == "kde")
        return typed(fit(
            cpu, x, KernelDensityOptions{.bandwidth = BandwidthRule::silverman, .kernel = DensityKernel::matern32}));
    if (kind == "mean-shift") return typed(fit(cpu, x, MeanShiftOptions{.bandwidth = 2.5, .bin_seeding = true}));
    const SparseGridOptions grid{.level = 2, .alpha = 0.01, .refinements = 1, .early_stopping = true, .seed = 7};
    if (kind == "grid-regressor") return typed(fit(cpu, x, table.y, SparseGridRegressorOptions{grid}));
    if (kind == "grid-classifier") return typed(fit(cpu, x, class_labels(table), SparseGridClassifierOptions{grid}));
    if (kind == "mlp-regressor") return typed(fit(cpu, x, y, net(NetRegressorOptions())));
    NetClassifierOptions options = net(NetClassifierOptions());
    options.class_weight = {{1, 3}};
    if (kind == "convnet") options.conv_layers = {{3, 2, 1}};
    return typed(fit(cpu, x, class_labels(table), options));
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 4) throw InvalidArgument("usage: fit_typed KIND DATA MODEL");
    save(fit_kind(argv[1], read_table(argv[2])), argv[3]);
} catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
}
