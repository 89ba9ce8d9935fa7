#include "estimators/tables.hpp"

#include <algorithm>
#include <cmath>

#include "core/communicator.hpp"
#include "core/context_impl.hpp"
#include "core/random.hpp"
#include "estimators/datasets.hpp"
#include "estimators/scores.hpp"
#include "estimators/trainer.hpp"
#include "io/table/readers.hpp"
#include "io/table/sharded_reading.hpp"
#include "io/table/statistics.hpp"
#include "io/table/tabulate.hpp"
#include "io/text/text.hpp"
#include "models/class_labels.hpp"
#include "models/host_rows.hpp"

namespace mercer::estimators {
namespace {

const Communicator& ranks_of(const Context& context) { return *context.impl().communicator; }

/// Selection sampling.
std::vector<bool> random_subset(Index count, Index wanted, std::uint64_t seed) {
    RandomBits random(seed);
    std::vector<bool> chosen(count);
    for (Index i = 0; i < count; ++i) {
        chosen[i] = static_cast<Index>(random() % (count - i)) < wanted;
        wanted -= chosen[i] ? 1 : 0;
    }
    return chosen;
}

std::optional<Warning> uneven_scales(std::span<const io::Statistics> features, const Table& table) {
    constexpr double uneven = 100;
    std::vector<std::pair<double, std::size_t>> ranges;
    for (std::size_t i = 0; i < features.size(); ++i) {
        if (features[i].high > features[i].low) ranges.emplace_back(features[i].high - features[i].low, i);
    }
    if (ranges.empty()) return std::nullopt;
    // The lower quartile rather than the least, as an image has a few pixels that hardly vary.
    std::ranges::sort(ranges);
    const auto [narrow, narrow_feature] = ranges[(ranges.size() - 1) / 4];
    const auto [wide, wide_feature] = ranges.back();
    if (wide < uneven * narrow) return std::nullopt;
    return Warning{Warning::Cause::unusual, fmt::format("feature {} spans {:.3g} and feature {} only {:.3g}, so the "
                                                        "first drowns the second; try `normalize=standard`",
                                                        io::quote(table.feature_names[wide_feature]), wide,
                                                        io::quote(table.feature_names[narrow_feature]), narrow)};
}

/// Such as years, which a penalised intercept or a network's first weights cannot offset.
std::optional<Warning> far_from_zero(std::span<const io::Statistics> features, const Table& table) {
    const auto found = std::ranges::find_if(features, [](const io::Statistics& feature) {
        const double range = feature.high - feature.low;
        return range > 0 && std::max(feature.low, -feature.high) > 20 * range;
    });
    if (found == features.end()) return std::nullopt;
    return Warning{Warning::Cause::unusual,
                   fmt::format("feature {} runs from {:.6g} to {:.6g}, and this model learns poorly so far from 0; try "
                               "`normalize=standard`",
                               io::quote(table.feature_names[found - features.begin()]), found->low, found->high)};
}

}  // namespace

Table read_test_table(const std::string& path, ReadOptions options, Task task) {
    // A model that had no target must not take a spare column for one.
    const bool had_target = options.like && !options.like->impl().target.name.empty();
    options.has_target = needs_target(task) || had_target || !options.target.empty();
    io::Frame frame = io::read_frame(path, options);
    if (needs_target(task) && frame.y.empty()) {
        const std::string& name = frame.schema.target.name;
        const std::string column =
            frame.schema.named && !name.empty() ? fmt::format("column {}", io::quote(name)) : "target column";
        throw FormatError(fmt::format("{}: found no {} to score against", frame.source,
                                      frame.format == io::Format::idx ? "labels file beside it" : column));
    }
    if (needs_target(task)) io::drop_rows_without_target(frame);
    return io::tabulate(frame, options);
}

io::Frame hold_out(const Context& context, io::Frame& frame, double fraction, std::uint64_t seed) {
    const Communicator& ranks = ranks_of(context);
    io::drop_rows_without_target(frame, ranks);
    const Range local_rows = ranks.place_of(std::ssize(frame.lines));
    const std::vector<std::int64_t> queries = ranks.gather(frame.qid);
    if (!queries.empty() && std::ssize(frame.qid) != local_rows.count)
        throw FormatError(frame.source + ": it has no qid, and other files do");
    std::vector<std::int64_t> distinct = queries;
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
    const Index count = queries.empty() ? ranks.total(local_rows.count) : std::ssize(distinct);
    const Index held = std::llround(fraction * static_cast<double>(count));
    if (held == 0 || held == count) {
        throw InvalidArgument(fmt::format("{}: holding out {} of {} leaves none to {} on", frame.source, fraction,
                                          io::count_of(count, queries.empty() ? "row" : "whole qid"),
                                          held == 0 ? "test" : "train"));
    }
    const std::vector<bool> is_held = random_subset(count, held, seed);
    std::vector<Index> training_rows;
    std::vector<Index> test_rows;
    for (Index row = local_rows.first; row < local_rows.end(); ++row) {
        const Index unit = queries.empty() ? row : std::ranges::lower_bound(distinct, queries[row]) - distinct.begin();
        (is_held[unit] ? test_rows : training_rows).push_back(row - local_rows.first);
    }
    io::Frame test = io::take_rows(frame, test_rows);
    test.warnings.clear();
    frame = io::take_rows(frame, training_rows);
    return io::all_rows(ranks, std::move(test));
}

std::vector<Warning> check_tables(const Context& context, const KindInfo& kind, const Parameters& parameters,
                                  const Scoring& scoring, const Table& training, const std::optional<Table>& test) {
    const Communicator& ranks = ranks_of(context);
    const Dataset data = dataset_of(training, kind.task);
    const std::vector<Label> classes =
        kind.task == Task::classification ? all_classes(ranks, data.labels) : std::vector<Label>();
    if (classes.size() == 1) {
        throw FormatError(fmt::format("{}: every training row has the label {}, and a classifier needs two classes",
                                      training.source, io::quote(name_of(data, classes.front()))));
    }
    std::vector<Warning> warnings;
    const std::string doubt =
        classes.empty() || !training.labels.empty() ? "" : check_numeric_labels(ranks, data.labels);
    if (!doubt.empty()) warnings.push_back({Warning::Cause::poor_fit, doubt});
    if (!classes.empty()) positive_class(data, classes, scoring);
    if (test) require_known_class(*test, dataset_of(*test, kind.task), classes);
    const auto trainer = make_trainer(kind.name, parameters);
    if (training.encoding.impl().factors.empty() && trainer->minds_scales()) {
        const std::vector<io::Statistics> features = io::column_statistics(training.x, ranks);
        std::optional<Warning> hint = uneven_scales(features, training);
        if (!hint && trainer->minds_offsets()) hint = far_from_zero(features, training);
        if (hint) warnings.push_back(*hint);
    }
    return warnings;
}

Normalize first_try_normalize(const KindInfo& kind, Parameters parameters, const Record& grid) {
    for (const auto& [name, values] : grid) parameters.set(name, values.list().front());
    return make_trainer(kind.name, parameters)->first_try_normalize(kind.first_try.normalize);
}

std::optional<Index> first_constant_feature(const Context& context, MatrixView x) {
    const Matrix on_host =
        x.space().is_host() ? Matrix() : host_copy(*context.impl().backend_for({0, x.space()}), x, x.dtype(), "X");
    const std::vector<io::Statistics> columns =
        io::column_statistics(x.space().is_host() ? x : on_host, ranks_of(context));
    const auto found =
        std::ranges::find_if(columns, [](const io::Statistics& column) { return column.low == column.high; });
    return found == columns.end() ? std::nullopt : std::optional(found - columns.begin());
}

void refuse_constant_features(const Context& context, MatrixView x, const Encoding& encoding) {
    if (const std::optional<Index> feature = first_constant_feature(context, x)) {
        throw InvalidArgument(
            fmt::format("the column {} is constant, so it has no Sheather-Jones bandwidth; leave it out",
                        io::quote(io::feature_names(encoding.impl()).at(*feature))));
    }
}

Table with_all_rows(const Context& context, Table table) {
    const Communicator& ranks = ranks_of(context);
    if (ranks.is_alone() || table.sparse) return table;
    table.x = std::get<Matrix>(all_rows(ranks, table.x));
    table.y = ranks.gather(table.y);
    table.lines = ranks.gather(table.lines);
    return table;
}

void require_one_target(const Estimator& estimator) {
    if (const Index targets = estimator.impl().model->signature().targets; targets != 1)
        throw FormatError(
            fmt::format("the model has {} targets, and the program takes one; load it in Python or C++", targets));
}

}  // namespace mercer::estimators
