#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "console.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "io/text/text.hpp"
#include "libsvm/messages.hpp"
#include "libsvm/option_values.hpp"
#include "libsvm/tools.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

constexpr std::string_view usage = R"(Usage: svm-train [options] DATA [MODEL]

Trains on LIBSVM text, and writes a LIBSVM model (default: DATA's name with .model, in this folder).

  -s TYPE      0 C-SVC (the default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
  -t KERNEL    0 linear, 1 polynomial, 2 RBF (the default), 3 sigmoid, 4 precomputed
  -d DEGREE    Of the polynomial (default: 3)
  -g GAMMA     Of kernels 1 to 3 (default: 1 / the highest index)
  -r COEF0     Of kernels 1 and 3 (default: 0)
  -c C         The price of an error in types 0, 3 and 4 (default: 1)
  -n NU        Of types 1, 2 and 4 (default: 0.5)
  -p EPSILON   The error that costs nothing in type 3 (default: 0.1)
  -e TOL       The violation of optimality that counts as solved (default: 0.001)
  -h 0|1       Whether to shrink (default: 1)
  -b 0|1       Whether to calibrate probabilities (default: 0)
  -wLABEL W    Multiplies C for that class
  -v FOLDS     Cross-validate, and write no model
  -m MB        The cache of kernel values on the CPU (default: under 1 GB a thread)
  -q           Print no log

MERCER_DEVICE chooses the device, and OMP_NUM_THREADS the threads.
)";

struct Arguments {
    io::LibsvmOptions options;
    Index folds = 0;
    RunOptions run;
    bool quiet = false;
};

io::LibsvmKernelType to_kernel_type(const std::string& text) {
    const Index type = io::parse_integer(text).value_or(-1);
    if (type >= 0 && type < std::ssize(io::libsvm_kernel_names)) return static_cast<io::LibsvmKernelType>(type);
    throw UsageError(io::quote(text) +
                     " is not a kernel that LIBSVM's format can hold, which are 0 to 4; 'mercer train' takes others");
}

Index from_megabytes(double size) { return static_cast<Index>(std::clamp(size * (1 << 20), 1.0, 1e18)); }

bool apply_option(const std::string& option, Words& words, Arguments& arguments) {
    io::LibsvmOptions& options = arguments.options;
    const auto value = [&] { return words.take("its value"); };
    if (option.starts_with("-w")) {
        const auto label = io::parse_integer(option.substr(2));
        if (!label) throw UsageError("a label must follow -w without a space, as in -w1 5 or -w-1 0.5");
        options.class_weight[*label] = options.weight_of(*label) * to_not_negative(value());
        return true;
    }
    switch (option.size() == 2 ? option[1] : '?') {
            // clang-format off
        case 's': options.type = static_cast<io::LibsvmType>(to_integer(value(), 0, 4)); break;
        case 't': options.kernel.type = to_kernel_type(value()); break;
        case 'd': options.kernel.degree = static_cast<int>(to_integer(value(), 0, std::numeric_limits<int>::max())); break;
        case 'g': options.kernel.gamma = to_not_negative(value()); break;
        case 'r': options.kernel.coef0 = to_number(value()); break;
        case 'c': options.C = to_positive(value()); break;
        case 'n': options.nu = to_fraction(value()); break;
        case 'p': options.epsilon = to_not_negative(value()); break;
        case 'e': options.tol = to_positive(value()); break;
        case 'h': options.shrinking = to_integer(value(), 0, 1) == 1; break;
        case 'b': options.probability = to_integer(value(), 0, 1) == 1; break;
        case 'v': arguments.folds = to_integer(value(), 2); break;
        case 'm': arguments.run.context.max_cache = from_megabytes(to_positive(value())); break;
        case 'q': arguments.quiet = true; break;
        default: return false;
            // clang-format on
    }
    return true;
}

void warn_of_labels(const io::LibsvmRows& rows, const io::LibsvmOptions& options) {
    const std::vector<Label> labels = io::libsvm_classes(rows).labels;
    if (labels.size() == 1) warn(fmt::format("{}: every row has the label {}", rows.source, labels.front()));
    for (const auto& [label, weight] : options.class_weight) {
        if (std::ranges::count(labels, label) == 0) warn(fmt::format("-w{0}: no row has the label {0}", label));
    }
}

void warn_unless_converged(const FitSummary& summary) {
    if (summary.converged) return;
    warn(fmt::format("the fit did not converge: it stopped at a violation of {:.3g}; try svm-scale or a lower -c",
                     summary.violation));
}

void validate(const Context& context, const io::LibsvmRows& rows, const Arguments& arguments) {
    if (rows.count() < 2) throw InvalidArgument(rows.source + ": cross-validation needs two rows");
    if (arguments.folds > rows.count()) warn("-v: there are more folds than rows, so each row is left out in turn");
    const io::LibsvmOptions& options = arguments.options;
    const std::vector<Fold> folds = io::libsvm_folds(rows, options.type, std::min(arguments.folds, rows.count()));
    if (folds.size() < 2) throw InvalidArgument(rows.source + ": cross-validation needs a class with two rows");
    const io::HeldOutAnswers answers = io::libsvm_cross_validate(context, rows, options, folds);
    warn_unless_converged(answers.worst);
    print(validation_scores(options.type, rows.labels, answers.values));
}

void run(Words& words) {
    Arguments arguments;
    io::LibsvmOptions& options = arguments.options;
    words.read_options([&](const std::string& option) { return apply_option(option, words, arguments); });
    const std::string data = words.take("the training file");
    const std::string output =
        words.empty() ? std::filesystem::path(data).filename().string() + ".model" : words.take("the model file");
    words.finish();
    if (options.probability && options.type == io::LibsvmType::one_class) {
        throw UsageError("-b 1: a one-class model gives no probabilities");
    }
    check_inputs({&data, 1});
    if (arguments.folds == 0) check_output(output, {&data, 1}, "the model");
    const Context context = make_context(arguments.run);

    const io::LibsvmRows rows = io::read_libsvm_rows(data);
    if (options.kernel.gamma == 0 && rows.largest_index > 0) {
        options.kernel.gamma = 1 / static_cast<double>(rows.largest_index);
    }
    if (is_classifier(options.type)) warn_of_labels(rows, options);
    defer_interrupts();
    if (arguments.folds > 0) return validate(context, rows, arguments);

    const io::LibsvmModel model = io::libsvm_train(context, rows, options);
    warn_unless_converged(io::summary_of(model));
    stop_if_interrupted();
    io::write_libsvm_model(model, output);
    if (!arguments.quiet) print(training_log(model, rows, options));
}

}  // namespace

LibsvmTool svm_train_tool() { return {"svm-train", "LIBSVM's svm-train, with its flags and files", usage, run}; }

}  // namespace mercer::cli
