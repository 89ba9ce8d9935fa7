#include "sum_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "console.hpp"
#include "core/host_copy.hpp"
#include "io/table/readers.hpp"
#include "io/table/tabulate.hpp"
#include "mercer/error.hpp"

namespace mercer::cli {
namespace {

Table to_table(io::Frame& frame, const ReadOptions& options) {
    Table table = io::tabulate(frame, options);
    warn_all(table.warnings);
    return table;
}

Table read_weights(const SumFiles& files, io::Input& input, std::optional<DecimalMark> mark) {
    ReadOptions options = io::spelling_of(files.read);
    options.has_target = false;
    options.columns = files.weights;
    options.missing = files.read.missing;
    options.dtype = files.read.dtype;
    io::Frame frame = io::read_frame({.input = input, .options = options, .mark_beside = mark});
    const auto is_numeric = [](const io::InputColumn& column) { return column.categories.empty(); };
    if (std::ranges::count_if(frame.schema.columns, is_numeric) != std::ssize(files.weights)) {
        throw FormatError(fmt::format("{}: --weights needs distinct columns of numbers", frame.source));
    }
    return to_table(frame, options);
}

/// LIBSVM text leaves out zeros, so the targets may have features that no source mentions.
Matrix padded(const Matrix& points, Index features) {
    if (points.cols() == features) return points;
    Matrix wider = io::zeros(points.dtype(), points.rows(), features);
    copy_on_host(points, {}, wider.mutable_view().col_range(0, points.cols()), 1);
    return wider;
}

}  // namespace

SumInputs read_sum_inputs(const Context& context, SumFiles files) {
    files.read.context = context;
    SumInputs inputs;
    io::Input input(files.sources);
    ReadOptions options = files.read;
    if (options.columns.empty())
        options.ignore.insert(options.ignore.end(), files.weights.begin(), files.weights.end());
    const bool has_targets = !files.targets.empty();
    io::Frame frame = io::read_frame({input, options, has_targets ? std::vector<std::string>() : files.keep});
    if (!files.weights.empty()) {
        Table weights = read_weights(files, input, frame.style.mark);
        inputs.weights = weights.x;
        inputs.weight_names = std::move(weights.feature_names);
    }
    const Table sources = to_table(frame, options);

    Table targets = sources;
    if (has_targets) {
        ReadOptions like_sources = io::spelling_of(options);
        like_sources.has_target = false;
        like_sources.like = sources.encoding;
        frame = io::read_frame(files.targets, like_sources, files.keep);
        targets = to_table(frame, like_sources);
    }
    inputs.sources = padded(sources.x, targets.x.cols());
    inputs.targets = targets.x;
    inputs.feature_names = std::move(targets.feature_names);
    inputs.kept = std::move(frame.kept);
    return inputs;
}

}  // namespace mercer::cli
