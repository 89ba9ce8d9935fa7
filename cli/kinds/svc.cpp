#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <optional>

#include "console.hpp"
#include "core/host_copy.hpp"
#include "io/text.hpp"
#include "io/widen.hpp"
#include "kinds/classes.hpp"
#include "kinds/classifier.hpp"
#include "kinds/kernel_options.hpp"
#include "mercer/kernel_sum.hpp"
#include "models/svm/prediction.hpp"
#include "option_values.hpp"

namespace mercer::cli {
namespace {

struct SvcArguments {
    KernelOptions kernel;
    ClassWeights class_weights;
    SvcOptions options;
};

Fitted fit_svc(const SvcArguments& arguments, const Context& context, const Training& training) {
    const Table& table = training.table;
    const std::vector<Label> labels = class_labels(table);
    SvcOptions options = arguments.options;
    options.class_weight = arguments.class_weights.resolve(table, labels);
    options.kernel = arguments.kernel.resolve(context, table.x);

    Json parameters = arguments.kernel.parameters();
    parameters["C"] = options.C;
    parameters["tol"] = options.tol;
    parameters["max_iter"] = options.max_iter;
    parameters["class_weight"] = arguments.class_weights.parameter(table);
    return {fit(context, table.x, labels, options, training.sample_weight), parameters};
}

/// A few training rows of every class, spread over the file.
Matrix probe_rows(const Table& training, Index classes) {
    constexpr Index budget = 128;
    std::map<double, std::vector<Index>> members;
    for (Index row = 0; row < training.x.rows(); ++row) members[training.y[row]].push_back(row);
    std::vector<Index> rows;
    for (const auto& [label, all] : members) {
        const Index count = std::min(std::ssize(all), budget / classes + 1);
        for (Index i = 0; i < count && std::ssize(rows) < 2 * budget; ++i)
            rows.push_back(all[i * std::ssize(all) / count]);
    }
    Matrix probes(training.x.dtype(), std::ssize(rows), training.x.cols());
    copy_on_host(training.x, rows, probes.mutable_view(), 1);
    return probes;
}

/// Whether most rows see only themselves through a Gaussian, so that any new row gets the intercept alone.
bool kernel_is_too_narrow(const Context& context, const SvcParts& parts, MatrixView probes, Index training_rows) {
    const std::string kernel = parts.kernel.to_string();
    const bool gaussian = kernel.starts_with("gaussian") || kernel.starts_with("rbf");
    if (!gaussian || parts.support_vectors.rows() < training_rows * 9 / 10) return false;
    const Matrix sums = kernel_sum(context, probes, parts.support_vectors, std::nullopt, {parts.kernel});
    Index isolated = 0;
    for (Index row = 0; row < sums.rows(); ++row) isolated += sums(row, 0) < 1 + 1e-3 ? 1 : 0;
    return 4 * isolated > 3 * sums.rows();
}

Trainer svc_trainer(Command& command) {
    const auto arguments = std::make_shared<SvcArguments>();
    SvcOptions& options = arguments->options;
    command.add_option("-C,--C", "NUMBER", "The price of an error; higher fits more closely (default: 1)",
                       [&](const std::string& text) { options.C = to_positive(text); });
    arguments->kernel.add_to(command);
    arguments->class_weights.add_to(command);
    command.add_option("--tol", "NUMBER", "The violation of optimality that counts as solved (default: 0.001)",
                       [&](const std::string& text) { options.tol = to_positive(text); });
    command.add_option("--max-iter", "N", "The most steps for a pair of classes (default: 1e7, or 100 per row)",
                       [&](const std::string& text) { options.max_iter = to_integer(text, -1); });
    return {.takes_weights = true,
            .check_options = [arguments] { arguments->kernel.check(); },
            .fit = [arguments](const Context& context,
                               const Training& training) { return fit_svc(*arguments, context, training); }};
}

class SvcPredictor : public Classifier {
public:
    SvcPredictor(const SvcModel& model, const io::Schema& schema)
        : Classifier(model.parts().classes, schema), model_(model) {}

    void describe(Report& report) const override;
    void warn_of_poor_fit(const Context& context, const Table& training) const override;
    std::string device(const Context& context, const Table& table) const override {
        return prediction_device(context, model_, table.x);
    }

private:
    std::vector<Label> answers(const Context& context, const Table& table) const override {
        return predict(context, io::widen(model_, table.x.cols()), table.x);
    }

    SvcModel model_;
};

void SvcPredictor::describe(Report& report) const {
    const SvcParts& parts = model_.parts();
    report.add("classes", class_names());
    report.add("kernel", parts.kernel.to_string());
    report.add("support_vectors", parts.support_vectors.rows());
    report.add("objective", std::accumulate(parts.objectives.begin(), parts.objectives.end(), 0.0));
    report.add("iterations", std::accumulate(parts.iterations.begin(), parts.iterations.end(), Index{0}));
    report.add("converged", parts.converged);
    report.add("device", parts.device);
}

void SvcPredictor::warn_of_poor_fit(const Context& context, const Table& training) const {
    const SvcParts& parts = model_.parts();
    if (!parts.converged) {
        warn(
            fmt::format("the fit did not converge: it stopped at a violation of {:.3g}; try --normalize standard, a "
                        "lower --C, or a higher --max-iter or --tol",
                        parts.violation));
        return;
    }
    const Matrix probes = probe_rows(training, std::ssize(parts.classes));
    const std::vector<Label> labels = predict(context, model_, probes);
    if (std::ranges::count(labels, labels.front()) == std::ssize(labels)) {
        warn(
            fmt::format("the fit collapsed to a constant: it answers {} for training rows of every class; try "
                        "--normalize standard, a higher --C or --class-weight balanced",
                        io::quote(label_text(training, labels.front()))));
    } else if (kernel_is_too_narrow(context, parts, probes, training.x.rows())) {
        warn(
            "the fit collapsed to a constant away from the training rows, as the kernel is too narrow to reach from "
            "one to the next; try --normalize standard or a lower --gamma");
    }
}

}  // namespace

Kind svc_kind() {
    return {"svc", "C-support vector classifier, one-vs-one", svc_trainer, make_predictor<SvcPredictor, SvcModel>};
}

}  // namespace mercer::cli
