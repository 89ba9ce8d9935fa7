#include "datasets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "console.hpp"
#include "io/readers.hpp"
#include "io/statistics.hpp"
#include "io/tabulate.hpp"
#include "io/text.hpp"
#include "mercer/error.hpp"

namespace mercer::cli {

Table read_test_table(const std::string& path, const ReadOptions& options) {
    io::Frame frame = io::read_frame(path, options);
    if (frame.y.empty()) {
        const std::string& name = frame.schema.target.name;
        const std::string column =
            frame.schema.named && !name.empty() ? fmt::format("column {}", io::quote(name)) : "target column";
        throw FormatError(fmt::format("{}: found no {} to score against", frame.source,
                                      frame.format == io::Format::idx ? "labels file beside it" : column));
    }
    io::drop_rows_without_target(frame);
    return io::tabulate(frame, options);
}

std::pair<Table, Table> read_with_holdout(const std::string& path, const ReadOptions& options, double share,
                                          std::uint64_t seed) {
    io::Frame all = io::read_frame(path, options);
    io::drop_rows_without_target(all);
    const Index rows = all.cells.rows();
    const Index held = std::llround(share * static_cast<double>(rows));
    if (held == 0 || held == rows) {
        throw InvalidArgument(fmt::format("{}: --holdout {} of {} leaves none to {} on", all.source, share,
                                          io::count_of(rows, "row"), held == 0 ? "test" : "train"));
    }

    // Selection sampling. The standard fixes the generator's output, but not that of std::sample or std::shuffle.
    std::mt19937_64 random(seed);
    std::vector<Index> training_rows;
    std::vector<Index> test_rows;
    for (Index row = 0; row < rows; ++row) {
        const bool hold = static_cast<Index>(random() % (rows - row)) < held - std::ssize(test_rows);
        (hold ? test_rows : training_rows).push_back(row);
    }
    io::Frame test = io::take_rows(all, test_rows);
    test.warnings.clear();
    all = io::take_rows(all, training_rows);
    Table training = io::tabulate(all, options);
    const ReadOptions like_training = {.like = training.encoding};
    return {std::move(training), io::tabulate(test, like_training)};
}

void warn_of_uneven_scales(const Table& table) {
    constexpr double uneven = 100;
    const std::vector<io::Statistics> features = io::column_statistics(table.x);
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
