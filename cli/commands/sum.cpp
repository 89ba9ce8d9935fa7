#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "commands/commands.hpp"
#include "console.hpp"
#include "interrupt.hpp"
#include "mercer/kernel_sum.hpp"
#include "shared_options.hpp"
#include "target_output.hpp"

namespace mercer::cli {
namespace {

struct SumArguments {
    SumFiles files;
    std::string output = "-";
    std::string kernel = "gaussian";
    std::vector<double> scale;
    double tol = 0;
    bool gradient = false;
    bool log = false;
    RunOptions run;
};

void check_arguments(const SumArguments& arguments) {
    if (arguments.gradient && arguments.log) throw UsageError("give --gradient or --log, not both");
    if (arguments.tol > 0 && (arguments.gradient || arguments.log)) {
        throw UsageError("--tol is for plain sums: --gradient and --log visit every pair");
    }
    check_target_output(arguments.output, arguments.files, arguments.run.json, "sums");
}

Kernel chosen_kernel(const SumArguments& arguments) {
    std::string expression = arguments.kernel;
    if (!arguments.scale.empty()) {
        if (expression.find_first_of("(+*") != std::string::npos) {
            throw UsageError(
                "--scale goes with a kernel's name; an expression holds its own, as in 'matern(0.5, nu=2.5)'");
        }
        expression += arguments.scale.size() == 1 ? fmt::format("(scale={})", arguments.scale.front())
                                                  : fmt::format("(scale=[{}])", fmt::join(arguments.scale, ", "));
    }
    try {
        return Kernel::parse(expression);
    } catch (const InvalidArgument& error) {
        throw UsageError(error.what());
    }
}

Matrix compute(const SumArguments& arguments, const Context& context, const Kernel& kernel, const SumInputs& in) {
    if (arguments.gradient) return kernel_sum_gradient(context, in.targets, in.sources, in.weights, kernel);
    if (arguments.log) return kernel_logsumexp(context, in.targets, in.sources, in.weights, kernel);
    return kernel_sum(context, in.targets, in.sources, in.weights, {.kernel = kernel, .tol = arguments.tol});
}

/// "sum", "log_sum" or "gradient", then the weights' name if there are several, then a gradient's feature.
std::vector<std::string> column_names(const SumArguments& arguments, const SumInputs& inputs) {
    std::vector<std::string> names = {arguments.gradient ? "gradient" : arguments.log ? "log_sum" : "sum"};
    const auto split_by = [&](const std::vector<std::string>& suffixes) {
        std::vector<std::string> longer;
        for (const std::string& name : names) {
            for (const std::string& suffix : suffixes) longer.push_back(fmt::format("{}_{}", name, suffix));
        }
        names = std::move(longer);
    };
    if (inputs.weight_names.size() > 1) split_by(inputs.weight_names);
    if (arguments.gradient) split_by(inputs.feature_names);
    return names;
}

void write_sums(const SumArguments& arguments) {
    const Kernel kernel = chosen_kernel(arguments);
    check_arguments(arguments);
    const Context context = make_context(arguments.run);
    const SumInputs inputs = read_sum_inputs(context, arguments.files);

    defer_interrupts();
    const Stopwatch stopwatch;
    const Matrix sums = compute(arguments, context, kernel, inputs);
    const double seconds = stopwatch.seconds();
    write_target_output(
        arguments.output, number_columns(column_names(arguments, inputs), sums), inputs, arguments.run.json,
        [&](Report& report) {
            report.add("kernel", kernel.to_string());
            report.add("device",
                       fmt::to_string(fmt::join(
                           kernel_sum_devices(context, inputs.targets, inputs.sources, inputs.weights, kernel), ", ")));
            report.add_seconds(seconds);
        });
}

}  // namespace

void add_sum(Command& program) {
    Command& command = program.add_command("sum", "Write the kernel sum at each target as CSV");
    const auto owner = std::make_shared<SumArguments>();
    SumArguments& arguments = *owner;
    SumFiles& files = arguments.files;
    command.add_argument("SOURCES", "The points to sum over; - is standard input", files.sources);
    command.add_optional_argument("TARGETS", "Where to evaluate the sum (default: at the sources)", files.targets);
    command.add_text("-o,--output", "FILE", "Write to this file (default: standard output)", arguments.output);
    command.add_list("--keep", "Columns of the targets to copy beside the sums", files.keep);

    command.begin_group("Sum");
    command.add_text("--kernel", "KERNEL",
                     "gaussian (the default), another name, or such as 'matern(2, nu=2.5) + linear'", arguments.kernel);
    command.add_numbers("--scale", "Of a named kernel: one, or one for each feature (default: 1)", arguments.scale);
    command.add_list("--weights", "Columns of SOURCES, each giving a sum (default: ones)", files.weights);
    command.add_number("--tol", "The error allowed for speed, as a fraction of the largest sum (default: 0)",
                       Numbers::not_negative, [&](double tol) { arguments.tol = tol; });
    command.add_flag("--gradient", "Write the sum's derivatives by the target's features", arguments.gradient);
    command.add_flag("--log", "Write the sum's natural logarithm, which does not underflow", arguments.log);

    add_column_options(command, files.read);
    add_spelling_options(command, files.read);
    command.add_choice<Missing>("--missing", {"mean", "error"}, "What a missing cell does (default: the sources' mean)",
                                files.read.missing);
    add_run_options(command, arguments.run);
    command.set_action([owner] { write_sums(*owner); });
}

}  // namespace mercer::cli
