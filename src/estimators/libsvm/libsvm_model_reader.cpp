#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "core/numeric.hpp"
#include "estimators/libsvm/libsvm_model.hpp"
#include "io/table/format.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

constexpr Index int_max = std::numeric_limits<std::int32_t>::max();

/// The lines above "SV", by their first word.
class Header {
public:
    /// Removes them from `text`.
    Header(std::string_view& text, std::string source) : source_(std::move(source)) {
        // The last is from LIBSVM 3.3, for one-class probabilities, and is not used.
        const std::set<std::string_view> keys = {
            "svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class",          "total_sv",
            "rho",      "label",       "probA",  "probB", "nr_sv", "prob_density_marks"};
        for (; !text.empty(); ++next_line_) {
            std::string_view line = take_line(text);
            const std::string_view key = take_word(line);
            if (key.empty()) continue;
            if (key == "SV") {
                ++next_line_;
                return;
            }
            if (!keys.contains(key)) {
                fail_at(source_, next_line_, quote(key) + " is not in the header of a LIBSVM model");
            }
            if (!fields_.emplace(key, Field{trim(line), next_line_}).second) {
                fail_at(source_, next_line_, quote(key) + " is there twice");
            }
        }
        throw FormatError(source_ + ": there is no line 'SV', so this is cut short or not a LIBSVM model");
    }

    Index next_line() const { return next_line_; }
    bool has(std::string_view key) const { return fields_.contains(key); }

    template <class Enum>
    Enum choice(std::string_view key, std::span<const char* const> names) const {
        const std::string_view text = field(key).text;
        const auto found = std::ranges::find(names, text);
        if (found == names.end()) fail(key, fmt::format("{} is not one of {}", quote(text), fmt::join(names, ", ")));
        return static_cast<Enum>(found - names.begin());
    }

    std::vector<double> numbers(std::string_view key, Index count, bool allow_infinity = false) const {
        std::vector<double> values;
        for (std::string_view text = field(key).text; !text.empty();) {
            const std::string_view word = take_word(text);
            const auto value = parse_number(word);
            if (!value || std::isnan(*value) || (std::isinf(*value) && !allow_infinity))
                fail(key, quote(word) + " is not a finite number");
            values.push_back(*value);
        }
        if (std::ssize(values) != count) {
            fail(key, fmt::format("expected {}, and found {}", count_of(count, "number"), values.size()));
        }
        return values;
    }

    std::vector<Index> integers(std::string_view key, Index count, Index least) const {
        std::vector<Index> values;
        for (const double value : numbers(key, count)) {
            if (value != std::trunc(value) || value < static_cast<double>(least) || value > int_max) {
                fail(key, fmt::format("{} is not a whole number from {} to {}", value, least, int_max));
            }
            values.push_back(static_cast<Index>(value));
        }
        return values;
    }

    double number(std::string_view key) const { return numbers(key, 1).front(); }
    Index integer(std::string_view key, Index least) const { return integers(key, 1, least).front(); }

    [[noreturn]] void fail(std::string_view key, std::string_view cause) const {
        fail_at(source_, field(key).line, fmt::format("{}: {}", key, cause));
    }

private:
    struct Field {
        std::string_view text;
        Index line;
    };

    const Field& field(std::string_view key) const {
        if (!has(key)) throw FormatError(fmt::format("{}: the model's header has no line '{}'", source_, key));
        return fields_.at(key);
    }

    std::string source_;
    std::map<std::string_view, Field> fields_;
    Index next_line_ = 1;
};

LibsvmKernel read_kernel(const Header& header) {
    LibsvmKernel kernel{header.choice<LibsvmKernelType>("kernel_type", libsvm_kernel_names)};
    if (kernel.has_degree()) kernel.degree = static_cast<int>(header.integer("degree", 0));
    if (kernel.has_gamma()) kernel.gamma = header.number("gamma");
    if (kernel.has_coef0()) kernel.coef0 = header.number("coef0");
    return kernel;
}

/// Moves the entries out of `rows`.
Support read_support(LibsvmRows& rows, LibsvmModel& model) {
    Support support{.kernel = model.kernel.to_kernel(), .rows = numbers_in({0, rows.count()})};
    if (model.kernel.is_precomputed()) {
        model.serials = rows.count() > 0 ? serial_numbers(rows) : std::vector<Index>{1};
        support.vectors = Matrix(DType::float64, 0, std::ssize(model.serials));
    } else {
        support.vectors = take_entries(rows, 0, rows.largest_index + 1, DType::float64);
    }
    return support;
}

/// LIBSVM writes an infinite rho where every coefficient is at one bound, as with nu = 1. The largest finite number
/// decides alike.
std::vector<double> read_intercepts(const Header& header, Index count) {
    constexpr double largest = std::numeric_limits<double>::max();
    std::vector<double> intercepts = header.numbers("rho", count, true);
    for (double& intercept : intercepts) intercept = -std::clamp(intercept, -largest, largest);
    return intercepts;
}

SvcModel read_classifier(const Header& header, Support support, std::span<const double> coefficients, LibsvmType type,
                         Index classes) {
    const Index pairs = classes * (classes - 1) / 2;
    const MatrixView transposed(coefficients.data(), DType::float64, classes - 1, support.count(), 1, classes - 1);
    SvcParts parts{.support = std::move(support),
                   .classes = numbers_in({0, classes}),
                   .support_counts = header.integers("nr_sv", classes, 0),
                   .coefficients = Matrix::copy_of(transposed),
                   .intercepts = read_intercepts(header, pairs),
                   .from_nu = type == LibsvmType::nu_svc};
    if (std::accumulate(parts.support_counts.begin(), parts.support_counts.end(), Index{0}) != parts.support.count()) {
        header.fail("nr_sv", "the counts do not add up to total_sv");
    }
    if (header.has("probA") || header.has("probB")) {
        parts.sigmoid_slopes = header.numbers("probA", pairs);
        parts.sigmoid_offsets = header.numbers("probB", pairs);
    }
    return SvcModel(std::move(parts));
}

LibsvmModel parse_model(std::string_view text, const std::string& source) {
    const Header header(text, source);
    LibsvmModel model{header.choice<LibsvmType>("svm_type", libsvm_type_names), read_kernel(header)};
    const Index classes = header.integer("nr_class", 1);
    if (is_classifier(model.type)) {
        model.labels = header.integers("label", classes, -int_max - 1);
        if (std::ssize(std::set(model.labels.begin(), model.labels.end())) < classes)
            header.fail("label", "one repeats");
        if (classes == 1 && text.find_first_not_of(" \t\r\n") != std::string_view::npos)
            header.fail("nr_class", "a model of one class has no support vectors, but more lines follow");
        if (classes == 1) return model;
    } else if (classes != 2) {
        header.fail("nr_class", "it must be 2 for this svm_type");
    }

    LibsvmRows rows = parse_libsvm_rows(text, source, {.labels = classes - 1, .first_line = header.next_line()});
    if (const Index stated = header.integer("total_sv", 0); stated != rows.count()) {
        header.fail("total_sv",
                    fmt::format("it says {}, but the file has {}", stated, count_of(rows.count(), "support vector")));
    }
    Support support = read_support(rows, model);
    if (is_classifier(model.type)) {
        model.model = read_classifier(header, std::move(support), rows.labels, model.type, classes);
    } else if (is_regressor(model.type)) {
        model.model = SvrModel({std::move(support), std::move(rows.labels), read_intercepts(header, 1).front(),
                                header.has("probA") ? std::optional(header.number("probA")) : std::nullopt,
                                model.type == LibsvmType::nu_svr});
    } else {
        model.model = OneClassModel({std::move(support), std::move(rows.labels), read_intercepts(header, 1).front()});
    }
    return model;
}

}  // namespace

LibsvmModel read_libsvm_model(const std::filesystem::path& path) {
    Input input(path);
    const std::string source = input.source();
    if (is_safetensors(input.peek(16)))
        throw FormatError(source + ": this is Mercer's own model file; use 'mercer predict'");
    try {
        return parse_model(read_whole_lines(input), source);
    } catch (const InvalidArgument& error) {
        throw FormatError(fmt::format("{}: {}", source, error.what()));
    }
}

}  // namespace mercer::io
