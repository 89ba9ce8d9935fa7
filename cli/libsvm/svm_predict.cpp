#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "console.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "io/files.hpp"
#include "libsvm/messages.hpp"
#include "libsvm/option_values.hpp"
#include "libsvm/tools.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

constexpr std::string_view usage = R"(Usage: svm-predict [options] DATA MODEL OUTPUT

Writes a LIBSVM model's answer for each row of LIBSVM text, and scores it against the labels.

  -b 0|1       Whether to give probabilities, for a model trained with -b 1 (default: 0)
  -q           Print no scores

MERCER_DEVICE chooses the device, and OMP_NUM_THREADS the threads.
)";

std::optional<double> laplace_scale(const io::LibsvmModel& model) {
    const auto* svr = std::get_if<SvrModel>(&model.model);
    return svr != nullptr ? svr->parts().laplace_scale : std::nullopt;
}

bool has_probabilities(const io::LibsvmModel& model) {
    const auto* svc = std::get_if<SvcModel>(&model.model);
    return svc != nullptr ? !svc->parts().sigmoid_slopes.empty() : laplace_scale(model).has_value();
}

std::string output_text(const io::LibsvmAnswers& answers, std::span<const Label> labels) {
    std::string text;
    const auto out = std::back_inserter(text);
    const Matrix& probabilities = answers.probabilities;
    if (probabilities.cols() > 0) fmt::format_to(out, "labels {}\n", fmt::join(labels, " "));
    for (Index row = 0; row < std::ssize(answers.values); ++row) {
        fmt::format_to(out, "{:.17g}", answers.values[row]);
        for (Index col = 0; col < probabilities.cols(); ++col) fmt::format_to(out, " {:g}", probabilities(row, col));
        text += '\n';
    }
    return text;
}

void run(Words& words) {
    bool probability = false;
    bool quiet = false;
    words.read_options([&](const std::string& option) {
        if (option == "-b") probability = to_integer(words.take("its value"), 0, 1) == 1;
        if (option == "-q") quiet = true;
        return option == "-b" || option == "-q";
    });
    const std::array inputs = {words.take("the test file"), words.take("the model file")};
    const std::string output = words.take("the output file");
    words.finish();
    check_inputs(inputs);
    if (output != "-") check_output(output, inputs, "the output");
    const Context context = make_context({});

    const io::LibsvmModel model = io::read_libsvm_model(inputs[1]);
    if (probability && !has_probabilities(model)) {
        throw InvalidArgument(io::source_name(inputs[1]) + ": the model gives no probabilities; train it with -b 1");
    }
    const io::LibsvmRows rows = io::read_libsvm_rows(inputs[0]);
    defer_interrupts();
    const io::LibsvmAnswers answers = io::libsvm_predict(context, model, rows, probability);
    const std::string text = output_text(answers, model.labels);
    stop_if_interrupted();
    if (output == "-") {
        print(text);
    } else {
        io::write_file(output, text);
    }

    if (quiet) return;
    // LIBSVM's users give unlabelled rows any label, so the predictions stand.
    const auto is_class = [&](double label) { return std::ranges::count(model.labels, label) > 0; };
    if (!model.labels.empty() && std::ranges::none_of(rows.labels, is_class)) {
        warn(fmt::format("{}: no label is one of the model's, which are {}, so the accuracy means nothing", rows.source,
                         fmt::join(model.labels, ", ")));
    }
    if (!probability && has_probabilities(model)) {
        print("Model supports probability estimates, but disabled in prediction.\n");
    }
    if (const auto scale = laplace_scale(model); scale && probability) print(laplace_message(*scale, ""));
    print(prediction_scores(model.type, rows.labels, answers.values));
}

}  // namespace

LibsvmTool svm_predict_tool() { return {"svm-predict", "LIBSVM's svm-predict, with its flags and files", usage, run}; }

}  // namespace mercer::cli
