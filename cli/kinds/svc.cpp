#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <optional>

#include "console.hpp"
#include "core/host_copy.hpp"
#include "io/text.hpp"
#include "kinds/classes.hpp"
#include "kinds/kernel_options.hpp"
#include "kinds/kinds.hpp"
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

io::StoredModel fit_svc(const SvcArguments& arguments, const Context& context, const Table& table) {
    const std::vector<Label> labels = class_labels(table);
    require_two_classes(table, labels);
    SvcOptions options = arguments.options;
    options.class_weight = arguments.class_weights.resolve(table, labels);
    options.kernel = arguments.kernel.resolve(context, table.x);

    Json parameters = arguments.kernel.parameters();
    parameters["C"] = options.C;
    parameters["tol"] = options.tol;
    parameters["max_iter"] = options.max_iter;
    parameters["class_weight"] = arguments.class_weights.parameter(table);
    return {fit(context, table.x, labels, options), table.encoding.impl(), parameters.dump()};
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

std::vector<Label> predict_table(const Context& context, const SvcModel& model, const Table& table) {
    return predict(context, io::widen(model, table.x.cols()), table.x);
}

}  // namespace

Trainer svc_trainer(Command& command) {
    const auto arguments = std::make_shared<SvcArguments>();
    SvcOptions& options = arguments->options;
    command.begin_group("Model");
    command.add_option("-C,--C", "NUMBER", "The price of an error; higher fits more closely (default: 1)",
                       [&](const std::string& text) { options.C = to_positive(text); });
    arguments->kernel.add_to(command);
    arguments->class_weights.add_to(command);
    command.add_option("--tol", "NUMBER", "The violation of optimality that counts as solved (default: 0.001)",
                       [&](const std::string& text) { options.tol = to_positive(text); });
    command.add_option("--max-iter", "N", "The most steps for a pair of classes (default: 1e7, or 100 per row)",
                       [&](const std::string& text) { options.max_iter = to_integer(text, -1); });
    return {
        .check_options = [arguments] { arguments->kernel.check(); },
        .check_target = class_labels,
        .fit = [arguments](const Context& context, const Table& table) { return fit_svc(*arguments, context, table); }};
}

void describe(Report& report, const SvcModel& model, const io::Schema& schema) {
    const SvcParts& parts = model.parts();
    Json classes = Json::array();
    for (const Label label : parts.classes) {
        classes.push_back(schema.target.labels.empty() ? Json(label) : Json(schema.target.labels[label]));
    }
    report.add("classes", classes);
    report.add("kernel", parts.kernel.to_string());
    report.add("support_vectors", parts.support_vectors.rows());
    report.add("objective", std::accumulate(parts.objectives.begin(), parts.objectives.end(), 0.0));
    report.add("iterations", std::accumulate(parts.iterations.begin(), parts.iterations.end(), Index{0}));
    report.add("converged", parts.converged);
    report.add("device", parts.device);
}

void warn_of_poor_fit(const Context& context, const SvcModel& model, const Table& training) {
    const SvcParts& parts = model.parts();
    if (!parts.converged) {
        warn(
            fmt::format("the fit did not converge: it stopped at a violation of {:.3g}; try --normalize standard, a "
                        "lower --C, or a higher --max-iter or --tol",
                        parts.violation));
        return;
    }
    const Matrix probes = probe_rows(training, std::ssize(parts.classes));
    const std::vector<Label> answers = predict(context, model, probes);
    if (std::ranges::count(answers, answers.front()) == std::ssize(answers)) {
        warn(
            fmt::format("the fit collapsed to a constant: it answers {} for training rows of every class; try "
                        "--normalize standard, a higher --C or --class-weight balanced",
                        io::quote(label_text(training, answers.front()))));
    } else if (kernel_is_too_narrow(context, parts, probes, training.x.rows())) {
        warn(
            "the fit collapsed to a constant away from the training rows, as the kernel is too narrow to reach from "
            "one to the next; try --normalize standard or a lower --gamma");
    }
}

void add_scores(Report& report, const Context& context, const SvcModel& model, const Table& table) {
    const std::vector<Label> truth = class_labels(table);
    warn_of_unknown_classes(table, truth, model.parts().classes);
    add_accuracy(report, truth, predict_table(context, model, table));
}

std::string prediction_device(const Context& context, const SvcModel& model, const Table& table) {
    return mercer::prediction_device(context, model, table.x);
}

std::vector<TextColumn> prediction_columns(const Context& context, const SvcModel& model, const Table& table) {
    TextColumn column{"prediction", {}};
    for (const Label label : predict_table(context, model, table)) column.cells.push_back(label_text(table, label));
    return {column};
}

}  // namespace mercer::cli
