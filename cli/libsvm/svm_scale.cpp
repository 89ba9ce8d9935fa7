#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "command_line.hpp"
#include "console.hpp"
#include "file_checks.hpp"
#include "io/libsvm/libsvm_ranges.hpp"
#include "io/text/text.hpp"
#include "libsvm/option_values.hpp"
#include "libsvm/tools.hpp"

namespace mercer::cli {
namespace {

constexpr std::string_view usage = R"(Usage: svm-scale [options] DATA

Writes LIBSVM text to standard output with each feature scaled to one interval.

  -l LOWER         The interval's lower end (default: -1)
  -u UPPER         Its upper end (default: 1)
  -y LOWER UPPER   Scale the labels too, to this interval
  -s FILE          Save the ranges to this file
  -r FILE          Scale by the ranges in this file
)";

struct Arguments {
    io::Interval wanted = {-1, 1};
    std::optional<io::Interval> wanted_labels;
    std::string save;
    std::string restore;
};

bool apply_option(const std::string& option, Words& words, Arguments& arguments) {
    const auto number = [&] { return to_number(words.take("a number")); };
    if (option == "-l") {
        arguments.wanted.low = number();
    } else if (option == "-u") {
        arguments.wanted.high = number();
    } else if (option == "-y") {
        arguments.wanted_labels = io::Interval{number(), number()};
        if (arguments.wanted_labels->low >= arguments.wanted_labels->high) throw UsageError("give the lower end first");
    } else if (option == "-s" || option == "-r") {
        (option == "-s" ? arguments.save : arguments.restore) = words.take("the range file");
    } else {
        return false;
    }
    return true;
}

void warn_of_unseen_features(const io::LibsvmRows& rows, const io::LibsvmRanges& ranges, const std::string& file) {
    auto unseen = io::feature_ranges(rows);
    std::erase_if(unseen, [&](const auto& feature) { return ranges.seen.contains(feature.first); });
    if (unseen.empty()) return;
    warn(fmt::format("{}: a feature without a range in {}, such as index {}, is left out ({})", rows.source, file,
                     unseen.begin()->first, io::count_of(std::ssize(unseen), "feature")));
}

io::LibsvmRanges choose_ranges(const io::LibsvmRows& rows, const Arguments& arguments) {
    io::LibsvmRanges ranges;
    if (arguments.restore.empty()) {
        ranges = {arguments.wanted, io::feature_ranges(rows)};
    } else {
        ranges = io::read_libsvm_ranges(arguments.restore);
        warn_of_unseen_features(rows, ranges, arguments.restore);
    }
    if (!ranges.wanted_labels) {
        ranges.wanted_labels = arguments.wanted_labels;
        ranges.seen_labels = io::label_range(rows);
    }
    return ranges;
}

void run(Words& words) {
    Arguments arguments;
    words.read_options([&](const std::string& option) { return apply_option(option, words, arguments); });
    const std::string data = words.take("the data file");
    words.finish();
    if (arguments.wanted.low >= arguments.wanted.high) throw UsageError("-l must be below -u");
    if (!arguments.save.empty() && !arguments.restore.empty()) throw UsageError("give -s or -r, not both");
    check_inputs(std::array{data, arguments.restore});
    if (!arguments.save.empty()) check_output(arguments.save, {&data, 1}, "-s");

    const io::LibsvmRows rows = io::read_libsvm_rows(data);
    const io::LibsvmRanges ranges = choose_ranges(rows, arguments);
    if (!arguments.save.empty()) io::write_libsvm_ranges(ranges, arguments.save);
    if (const Index entries = io::write_scaled(rows, ranges, print); entries > std::ssize(rows.values)) {
        warn(fmt::format("scaling turned {} entries into {}; -l 0 keeps the zeros of features that are never negative",
                         rows.values.size(), entries));
    }
}

}  // namespace

LibsvmTool svm_scale_tool() { return {"svm-scale", "LIBSVM's svm-scale, with its flags and files", usage, run}; }

}  // namespace mercer::cli
