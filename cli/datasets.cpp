#include "datasets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "console.hpp"
#include "io/table/readers.hpp"
#include "io/table/sharded_reading.hpp"
#include "io/table/statistics.hpp"
#include "io/table/tabulate.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"
#include "ranks.hpp"

namespace mercer::cli {
namespace {

/// Selection sampling. The standard fixes the generator's output, but not that of std::sample or std::shuffle.
std::vector<bool> random_subset(Index count, Index wanted, std::uint64_t seed) {
    std::mt19937_64 random(seed);
    std::vector<bool> chosen(count);
    for (Index i = 0; i < count; ++i) {
        chosen[i] = static_cast<Index>(random() % (count - i)) < wanted;
        wanted -= chosen[i] ? 1 : 0;
    }
    return chosen;
}

}  // namespace

Table tabulate_for_model(io::Frame& frame, const ReadOptions& options, const Communicator& ranks) {
    Table table = io::tabulate(frame, options, ranks);
    const Index known = io::feature_count(table.encoding.impl());
    if (options.allow_sparse || table.x.cols() <= known) return table;
    table.x = Matrix::copy_of(table.x.view().col_range(0, known));
    table.feature_names.resize(known);
    table.warnings.push_back(table.source + ": this kind of model leaves the further features out");
    return table;
}

Table read_test_table(const std::string& path, ReadOptions options, bool needs_target) {
    // A model that had no target must not take a spare column for one.
    const bool had_target = options.like && !options.like->impl().target.name.empty();
    options.has_target = needs_target || had_target || !options.target.empty();
    io::Frame frame = io::read_frame(path, options);
    if (needs_target && frame.y.empty()) {
        const std::string& name = frame.schema.target.name;
        const std::string column =
            frame.schema.named && !name.empty() ? fmt::format("column {}", io::quote(name)) : "target column";
        throw FormatError(fmt::format("{}: found no {} to score against", frame.source,
                                      frame.format == io::Format::idx ? "labels file beside it" : column));
    }
    if (needs_target) io::drop_rows_without_target(frame);
    return tabulate_for_model(frame, options);
}

std::vector<std::int64_t> all_queries(const std::string& source, std::span<const std::int64_t> own, Index own_rows) {
    std::vector<std::int64_t> queries = ranks().gather(own);
    if (!queries.empty() && std::ssize(own) != own_rows)
        throw FormatError(source + ": it has no qid, and other files do");
    return queries;
}

io::Frame hold_out(io::Frame& frame, double share, std::uint64_t seed) {
    io::drop_rows_without_target(frame, ranks());
    const Range own = ranks().place_of(std::ssize(frame.lines));
    const std::vector<std::int64_t> queries = all_queries(frame.source, frame.qid, own.count);
    std::vector<std::int64_t> distinct = queries;
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());

    const Index count = queries.empty() ? ranks().total(own.count) : std::ssize(distinct);
    const Index held = std::llround(share * static_cast<double>(count));
    if (held == 0 || held == count) {
        throw InvalidArgument(
            fmt::format("{}: --holdout {} of {} leaves none to {} on", frame.source, share,
                        queries.empty() ? io::count_of(count, "row") : io::count_of(count, "whole qid"),
                        held == 0 ? "test" : "train"));
    }
    const std::vector<bool> is_held = random_subset(count, held, seed);
    std::vector<Index> training_rows;
    std::vector<Index> test_rows;
    for (Index row = own.first; row < own.end(); ++row) {
        const Index unit = queries.empty() ? row : std::ranges::lower_bound(distinct, queries[row]) - distinct.begin();
        (is_held[unit] ? test_rows : training_rows).push_back(row - own.first);
    }
    io::Frame test = io::take_rows(frame, test_rows);
    test.warnings.clear();
    frame = io::take_rows(frame, training_rows);
    return io::all_rows(ranks(), std::move(test));
}

void warn_of_uneven_scales(const Table& table) {
    constexpr double uneven = 100;
    const std::vector<io::Statistics> features = io::column_statistics(table.x, ranks());
    std::vector<std::pair<double, std::size_t>> ranges;
    for (std::size_t i = 0; i < features.size(); ++i) {
        if (features[i].high > features[i].low) ranges.emplace_back(features[i].high - features[i].low, i);
    }
    if (ranges.empty()) return;
    // The lower quartile rather than the least, as an image has a few pixels that hardly vary.
    std::ranges::sort(ranges);
    const auto [narrow, narrow_feature] = ranges[(ranges.size() - 1) / 4];
    const auto [wide, wide_feature] = ranges.back();
    if (wide < uneven * narrow) return;
    warn(fmt::format(
        "feature {} spans {:.3g} and feature {} only {:.3g}, so the first drowns the second; try "
        "--normalize standard",
        io::quote(table.feature_names[wide_feature]), wide, io::quote(table.feature_names[narrow_feature]), narrow));
}

}  // namespace mercer::cli
