#include "estimators/libsvm/libsvm_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

#include "io/files.hpp"
#include "io/table/frame.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

class ModelWriter {
public:
    explicit ModelWriter(const LibsvmModel& model) : file_(model) {
        const LibsvmKernel& kernel = model.kernel;
        add("svm_type {}\n", libsvm_type_names[static_cast<std::size_t>(model.type)]);
        add("kernel_type {}\n", libsvm_kernel_names[static_cast<std::size_t>(kernel.type)]);
        if (kernel.has_degree()) add("degree {}\n", kernel.degree);
        if (kernel.has_gamma()) add("gamma {:.17g}\n", kernel.gamma);
        if (kernel.has_coef0()) add("coef0 {:.17g}\n", kernel.coef0);
        std::visit([this](const auto& fitted) { add_model(fitted); }, model.model);
    }

    const std::string& text() const { return text_; }

private:
    template <class... Args>
    void add(fmt::format_string<Args...> format, Args&&... args) {
        fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    }

    void add_sizes(Index classes, Index vectors, std::span<const double> intercepts) {
        add("nr_class {}\ntotal_sv {}\nrho", classes, vectors);
        for (const double intercept : intercepts) add(" {:.17g}", 0 - intercept);
        add("\n");
    }

    void add_model(std::monostate /*one_label*/) {
        add_sizes(1, 0, {});
        add("label {}\nnr_sv 0\nSV\n", file_.labels.front());
    }

    void add_model(const SvcModel& model) {
        const SvcParts& parts = model.parts();
        add_sizes(std::ssize(parts.classes), parts.support.count(), parts.intercepts);
        add("label {}\n", fmt::join(file_.labels, " "));
        if (!parts.sigmoid_slopes.empty()) {
            add("probA {:.17g}\nprobB {:.17g}\n", fmt::join(parts.sigmoid_slopes, " "),
                fmt::join(parts.sigmoid_offsets, " "));
        }
        add("nr_sv {}\n", fmt::join(parts.support_counts, " "));
        add_vectors(parts.support, parts.coefficients);
    }

    template <class Parts>
    void add_model(const SvmModel<Parts>& model) {
        const Parts& parts = model.parts();
        add_sizes(2, parts.support.count(), {&parts.intercept, 1});
        if constexpr (std::is_same_v<Parts, SvrParts>) {
            if (parts.laplace_scale) add("probA {:.17g}\n", *parts.laplace_scale);
        }
        add_vectors(parts.support, MatrixView(parts.coefficients.data(), 1, parts.support.count()));
    }

    void add_vectors(const Support& support, MatrixView coefficients) {
        add("SV\n");
        for (Index i = 0; i < support.count(); ++i) {
            for (Index row = 0; row < coefficients.rows(); ++row) add("{:.17g} ", coefficients(row, i) + 0);
            if (file_.kernel.is_precomputed()) {
                add("0:{} ", file_.serials[support.rows[i]]);
            } else {
                const SparseView& vectors = std::get<SparseMatrix>(support.vectors).view();
                for (Index entry = vectors.row_starts[i]; entry < vectors.row_starts[i + 1]; ++entry) {
                    add("{}:{} ", vectors.columns[entry], vectors.values(entry, 0));
                }
            }
            add("\n");
        }
    }

    const LibsvmModel& file_;
    std::string text_;
};

}  // namespace

std::optional<Kernel> LibsvmKernel::to_kernel() const {
    if (is_precomputed()) return std::nullopt;
    if (!has_gamma()) return Kernel::linear();
    if (has_degree()) return Kernel::polynomial(degree, gamma, coef0);
    return has_coef0() ? Kernel::sigmoid(gamma, coef0) : Kernel::rbf(gamma);
}

void write_libsvm_model(const LibsvmModel& model, const std::filesystem::path& path) {
    const ModelWriter writer(model);
    write_file(path, writer.text());
}

std::vector<Index> serial_numbers(const LibsvmRows& rows) {
    std::vector<Index> serials(rows.count());
    for (Index row = 0; row < rows.count(); ++row) {
        const Index entry = rows.starts[row];
        const double serial = entry < rows.starts[row + 1] && rows.indices[entry] == 0 ? rows.values[entry] : 0;
        if (serial < 1 || serial > std::numeric_limits<std::int32_t>::max() || serial != std::trunc(serial)) {
            fail_at(rows.source, rows.lines[row],
                    "with a precomputed kernel, a row starts with 0:N, where N is its number from 1");
        }
        serials[row] = static_cast<Index>(serial);
    }
    return serials;
}

Matrix precomputed_values(const LibsvmRows& rows, std::span<const Index> serials) {
    Matrix values = zeros(DType::float64, rows.count(), std::ssize(serials));
    for (Index row = 0; row < values.rows(); ++row) {
        const auto first = rows.indices.begin() + rows.starts[row];
        const auto last = rows.indices.begin() + rows.starts[row + 1];
        for (Index col = 0; col < values.cols(); ++col) {
            const auto found = std::lower_bound(first, last, serials[col]);
            if (found == last || *found != serials[col]) {
                fail_at(
                    rows.source, rows.lines[row],
                    fmt::format("index {} is absent; a precomputed kernel lists every value, zeros too", serials[col]));
            }
            values.mutable_view().at<double>(row, col) = rows.values[found - rows.indices.begin()];
        }
    }
    return values;
}

}  // namespace mercer::io
