// Between an estimator and a model in LIBSVM's own layout.

#include <algorithm>
#include <numeric>

#include "core/checks.hpp"
#include "core/sparse.hpp"
#include "estimators/libsvm/libsvm_model.hpp"
#include "io/files.hpp"
#include "io/table/schema.hpp"
#include "io/text/text.hpp"
#include "kernels/kernel_families.hpp"
#include "kernels/kernel_impl.hpp"
#include "mercer/model_file.hpp"

namespace mercer {
namespace {

using io::LibsvmKernelType;
using io::LibsvmType;

io::LibsvmKernel libsvm_kernel(const std::optional<Kernel>& kernel) {
    if (!kernel) throw InvalidArgument("LIBSVM's model file for a precomputed kernel is written by `mercer svm-train`");
    if (const BasicKernel* part = lone_part(*kernel)) {
        if (part->family == Family::linear) return {LibsvmKernelType::linear};
        if (part->family == Family::polynomial)
            return {LibsvmKernelType::polynomial, part->degree, part->gamma, part->coef0};
        if (part->family == Family::sigmoid)
            return {.type = LibsvmKernelType::sigmoid, .gamma = part->gamma, .coef0 = part->coef0};
        if (part->family == Family::gaussian && part->scale.size() == 1)
            return {.gamma = 0.5 / part->scale[0] / part->scale[0]};
    }
    throw InvalidArgument("LIBSVM has no kernel " + readable_text(*kernel));
}

/// The support vectors as sparse rows, with `shift` added to every column.
SparseMatrix shifted(const Support& support, int shift) {
    const auto* dense = std::get_if<Matrix>(&support.vectors);
    const SparseMatrix sparse =
        dense != nullptr ? SparseMatrix::from_dense(*dense) : std::get<SparseMatrix>(support.vectors);
    const SparseView& rows = sparse.view();
    std::vector<std::int32_t> columns(rows.columns.begin(), rows.columns.end());
    for (std::int32_t& column : columns) column += shift;
    return {{rows.row_starts.begin(), rows.row_starts.end()},
            std::move(columns),
            Matrix::copy_of(rows.values),
            std::max<Index>(rows.cols + shift, 1)};
}

/// LIBSVM keeps its classes in order of appearance, and an estimator in ascending order.
SvcParts with_ascending_classes(const SvcParts& from, const std::vector<Label>& labels) {
    const Index classes = std::ssize(labels);
    std::vector<Index> order = numbers_in({0, classes});
    std::ranges::sort(order, {}, [&](Index c) { return labels[c]; });
    std::vector<Index> firsts(classes);
    std::exclusive_scan(from.support_counts.begin(), from.support_counts.end(), firsts.begin(), Index{0});

    SvcParts to{.support = from.support,
                .classes = {},
                .support_counts = {},
                .coefficients = Matrix::copy_of(from.coefficients),
                .intercepts = {},
                .from_nu = from.from_nu};
    std::vector<Index> rows;
    for (Index a = 0; a < classes; ++a) {
        const Index old_a = order[a];
        to.classes.push_back(labels[old_a]);
        to.support_counts.push_back(from.support_counts[old_a]);
        for (Index b = 0; b < classes; ++b) {
            const Index old_b = order[b];
            if (a == b) continue;
            const double sign = (a < b) == (old_a < old_b) ? 1 : -1;
            for (Index i = 0; i < from.support_counts[old_a]; ++i) {
                to.coefficients.mutable_view().at<double>(b - (b > a ? 1 : 0), std::ssize(rows) + i) =
                    sign * from.coefficients(old_b - (old_b > old_a ? 1 : 0), firsts[old_a] + i);
            }
            if (b < a) continue;
            const auto [low, high] = std::minmax(old_a, old_b);
            const Index pair = low * (2 * classes - low - 1) / 2 + high - low - 1;
            to.intercepts.push_back(sign * from.intercepts[pair]);
            if (from.sigmoid_slopes.empty()) continue;
            to.sigmoid_slopes.push_back(from.sigmoid_slopes[pair]);
            to.sigmoid_offsets.push_back(sign * from.sigmoid_offsets[pair]);
        }
        for (Index i = 0; i < from.support_counts[old_a]; ++i) rows.push_back(firsts[old_a] + i);
    }
    to.support.vectors = gather_rows(std::get<SparseMatrix>(from.support.vectors).view(), rows, DType::float64);
    return to;
}

}  // namespace

void save_libsvm(const Estimator& estimator, const std::filesystem::path& path) {
    const io::Schema& schema = estimator.encoding().impl();
    require(schema.factors.empty() && io::feature_count(schema) == schema.width && !io::has_categories(schema),
            "LIBSVM's model file cannot say that features were scaled, left out or made from text");
    io::LibsvmModel file;
    const auto take = [&]<class Parts>(Parts parts, LibsvmType type) {
        file.type = type;
        file.kernel = libsvm_kernel(parts.support.kernel);
        parts.support.vectors = shifted(parts.support, schema.first_index.value_or(1));
        file.model = SvmModel<Parts>(std::move(parts));
    };
    const std::string& kind = estimator.kind().name;
    if (kind == "svc" || kind == "nu-svc") {
        for (const Label label : estimator.classes()) {
            const std::optional<Index> number = io::parse_integer(estimator.name_of(label));
            if (!number || !std::in_range<int>(*number))
                throw InvalidArgument("LIBSVM's labels are integers, not " + io::quote(estimator.name_of(label)));
            file.labels.push_back(*number);
        }
        take(estimator.model<SvcModel>().parts(), kind == "svc" ? LibsvmType::c_svc : LibsvmType::nu_svc);
    } else if (kind == "svr" || kind == "nu-svr") {
        SvrParts parts = estimator.model<SvrModel>().parts();
        for (double& coefficient : parts.coefficients) coefficient *= schema.target.scale;
        parts.intercept = schema.target.offset + schema.target.scale * parts.intercept;
        if (parts.laplace_scale) *parts.laplace_scale *= schema.target.scale;
        take(std::move(parts), kind == "svr" ? LibsvmType::epsilon_svr : LibsvmType::nu_svr);
    } else {
        require(kind == "one-class", "LIBSVM has no model of kind {}", kind);
        take(estimator.model<OneClassModel>().parts(), LibsvmType::one_class);
    }
    io::write_libsvm_model(file, path);
}

Estimator load_libsvm(const std::filesystem::path& path) {
    const io::LibsvmModel file = io::read_libsvm_model(path);
    const auto convert = [&]<class Model>(const Model& model) -> Estimator {
        if constexpr (std::is_same_v<Model, std::monostate>) {
            throw FormatError(io::source_name(path) + ": the model has one class, and a classifier needs two");
        } else {
            if (file.kernel.is_precomputed())
                throw FormatError(io::source_name(path) + ": its kernel is precomputed; use `mercer svm-predict`");
            auto parts = model.parts();
            const std::span columns = std::get<SparseMatrix>(parts.support.vectors).view().columns;
            const int first_index = std::ranges::count(columns, 0) > 0 ? 0 : 1;
            parts.support.vectors = shifted(parts.support, -first_index);
            if constexpr (!std::is_same_v<Model, OneClassModel>)
                parts.from_nu = file.type == LibsvmType::nu_svc || file.type == LibsvmType::nu_svr;
            if constexpr (std::is_same_v<Model, SvcModel>) parts = with_ascending_classes(parts, file.labels);
            io::Schema schema = io::plain_schema(parts.support.features(), DType::float64);
            schema.first_index = first_index;
            return Estimator(Model(std::move(parts)), Encoding(std::move(schema)));
        }
    };
    return std::visit(convert, file.model);
}

}  // namespace mercer
