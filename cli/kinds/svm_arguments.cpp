#include "kinds/svm_arguments.hpp"

#include <fmt/format.h>

#include "console.hpp"
#include "models/svm/collapse.hpp"
#include "option_values.hpp"
#include "ranks.hpp"

namespace mercer::cli {
namespace {

/// `fix` is for a constant fit. `find` runs only if the fit converged.
template <class Find>
void warn_of_poor_fit(const FitSummary& summary, std::string_view fix, const Find& find) {
    if (!summary.converged) return warn_of_violation(summary.violation);
    const Collapse collapse = find();
    if (collapse == Collapse::constant) {
        warn(fmt::format(
            "the fit collapsed to a constant: it answers all training rows alike; try --normalize standard, {}", fix));
    } else if (collapse == Collapse::narrow_kernel) {
        warn(
            "the fit collapsed to a constant away from the training rows, as the kernel is too narrow to reach from "
            "one to the next; try --normalize standard or a lower --gamma");
    }
}

}  // namespace

void SvmArguments::add_to(Command& command, bool for_search) {
    if (has_cost() && !for_search) {
        command.add_option("-C,--C", "NUMBER", "The price of an error; higher fits more closely (default: 1)",
                           [this](const std::string& text) { C = to_positive(text); });
    }
    if (has_nu()) {
        command.add_option("--nu", "SHARE",
                           "At most this share of rows are errors, and at least it support (default: 0.5)",
                           [this](const std::string& text) { nu_ = to_share(text); });
    }
    if (formulation_ == Formulation::svr) {
        command.add_option("--epsilon", "NUMBER", "The error that costs nothing, in the scaled target (default: 0.1)",
                           [this](const std::string& text) { epsilon_ = to_not_negative(text); });
    }
    kernel.add_to(command, !for_search);
    if (formulation_ == Formulation::svc) class_weights_.add_to(command);
    if (formulation_ != Formulation::one_class) {
        command.add_flag(
            "--probability",
            fmt::format("Calibrate on five folds, for 'mercer predict {}'", classifies() ? "--proba" : "--std"),
            probability_);
    }
    command.add_option("--tol", "NUMBER", "The violation of optimality that counts as solved (default: 0.001)",
                       [this](const std::string& text) { tol_ = to_positive(text); });
    command.add_option("--max-iter", "N", "The most steps for one decision function (default: 1e7, or 100 per row)",
                       [this](const std::string& text) { max_iter_ = to_integer(text, -1); });
    command.add_option("--shrinking", "yes|no", "Whether large problems set settled rows aside (default: yes)",
                       [this](const std::string& text) { shrinking_ = to_boolean(text); });
    add_chunk_options(command);
}

void SvmArguments::add_chunk_options(Command& command) {
    const auto given = [this]() -> Chunking& { return chunk_options_ ? *chunk_options_ : chunk_options_.emplace(); };
    command.add_option("--solver", "exact|chunked",
                       "chunked starts the exact solver from chunks that are solved apart (default: exact)",
                       [this](const std::string& text) { is_chunked_ = to_choice(text, {"exact", "chunked"}) == 1; });
    command.add_option("--chunk-size", "N", fmt::format("The most rows in a chunk (default: {})", Chunking().size),
                       [given](const std::string& text) { given().size = to_integer(text, 2); });
    command.add_option(
        "--chunk-keep", "SHARE",
        fmt::format("Of the rows that a chunk does not need, the share that stays (default: {})", Chunking().keep),
        [given](const std::string& text) { given().keep = to_number(text) == 0 ? 0 : to_share(text); });
}

void SvmArguments::check() const {
    kernel.check();
    if (chunk_options_ && !is_chunked_) throw UsageError("--chunk-size and --chunk-keep go with --solver chunked");
}

std::optional<Chunking> SvmArguments::chunking() const {
    return is_chunked_ ? std::optional(chunk_options_.value_or(Chunking())) : std::nullopt;
}

Trainer SvmArguments::trainer() const {
    const Target unless_classes = formulation_ == Formulation::one_class ? Target::none : Target::standardized_numbers;
    return {.target = classifies() ? Target::classes : unless_classes,
            .takes_weights = true,
            .takes_sparse = true,
            .check_options = [this] { check(); },
            .fit = {},
            .shards = true,
            .checkpoints = true};
}

SvcOptions SvmArguments::svc_options(const Context& context, const Training& training,
                                     std::span<const Label> labels) const {
    return {.kernel = kernel.resolve(context, samples_of(training.table)),
            .C = C,
            .tol = tol_,
            .max_iter = max_iter_,
            .class_weight = class_weights_.resolve(training.table, ranks().gather(labels)),
            .nu = has_nu() ? std::optional(nu_) : std::nullopt,
            .probability = probability_,
            .seed = training.seed,
            .shrinking = shrinking_,
            .chunking = chunking()};
}

SvrOptions SvmArguments::svr_options(const Context& context, const Training& training) const {
    return {.kernel = kernel.resolve(context, samples_of(training.table)),
            .C = C,
            .epsilon = epsilon_,
            .tol = tol_,
            .max_iter = max_iter_,
            .nu = has_nu() ? std::optional(nu_) : std::nullopt,
            .probability = probability_,
            .seed = training.seed,
            .shrinking = shrinking_,
            .chunking = chunking()};
}

Fitted SvmArguments::fit(const Context& context, const Training& training) const {
    const Samples x = samples_of(training.table);
    const std::span<const double> weights = training.sample_weight;
    if (classifies()) {
        const std::vector<Label> labels = class_labels(training.table);
        const SvcModel model = mercer::fit(context, x, labels, svc_options(context, training, labels), weights);
        warn_of_poor_fit(model.parts().summary,
                         has_nu() ? "or another --nu" : "a higher --C or --class-weight balanced",
                         [&] { return find_collapse(context, model, x, labels, weights); });
        return {model, parameters(training)};
    }
    if (formulation_ == Formulation::one_class) {
        const OneClassOptions options{kernel.resolve(context, x), nu_, tol_, max_iter_, shrinking_, chunking()};
        const OneClassModel model = mercer::fit(context, x, options, weights);
        warn_of_poor_fit(model.parts().summary, "or another --nu",
                         [&] { return find_collapse(context, model, x, weights); });
        return {model, parameters(training)};
    }
    const std::span<const double> targets = training.table.y;
    const SvrModel model = mercer::fit(context, x, targets, svr_options(context, training), weights);
    warn_of_poor_fit(model.parts().summary, has_nu() ? "or a higher --C" : "a higher --C or a lower --epsilon",
                     [&] { return find_collapse(context, model, x, targets, weights); });
    return {model, parameters(training)};
}

Json SvmArguments::parameters(const Training& training) const {
    Json values = kernel.parameters();
    if (has_cost()) values["C"] = C;
    if (has_nu()) values["nu"] = nu_;
    if (formulation_ == Formulation::svr) values["epsilon"] = epsilon_;
    if (formulation_ == Formulation::svc) values["class_weight"] = class_weights_.parameter(training.table);
    values["tol"] = tol_;
    values["max_iter"] = max_iter_;
    if (!shrinking_) values["shrinking"] = false;
    if (const std::optional<Chunking> chunks = chunking())
        values.update({{"solver", "chunked"}, {"chunk_size", chunks->size}, {"chunk_keep", chunks->keep}});
    if (probability_) values.update({{"probability", true}, {"random_state", training.seed}});
    return values;
}

void warn_of_violation(double violation) {
    warn(fmt::format(
        "the fit did not converge: it stopped at a violation of {:.3g}; try --normalize standard, a lower --C, or a "
        "higher --max-iter or --tol",
        violation));
}

}  // namespace mercer::cli
