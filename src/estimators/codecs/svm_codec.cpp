#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "estimators/codecs/codec.hpp"
#include "io/archive/json.hpp"
#include "mercer/svm.hpp"

namespace mercer {
namespace io {
namespace {

Signature signature_with(std::string_view kind, const Support& support, std::span<const Label> classes = {}) {
    const DType dtype = std::visit([](const auto& vectors) { return vectors.dtype(); }, support.vectors);
    return {kind, support.features(), dtype, classes};
}

void write_sparse(const SparseView& vectors, Archive& archive) {
    archive.put_integers("support_vectors.row_starts", vectors.row_starts);
    archive.put_integers("support_vectors.columns", std::vector<Index>(vectors.columns.begin(), vectors.columns.end()));
    archive.put_matrix("support_vectors.values", Matrix::copy_of(vectors.values));
}

SparseMatrix read_sparse(const Archive& archive, Index features) {
    const std::vector<Index> columns = archive.integers("support_vectors.columns");
    const auto fits = [](Index column) { return column >= 0 && column <= std::numeric_limits<std::int32_t>::max(); };
    if (!std::ranges::all_of(columns, fits)) throw FormatError("a support vector has a column out of range");
    return {archive.integers("support_vectors.row_starts"), std::vector<std::int32_t>(columns.begin(), columns.end()),
            archive.matrix("support_vectors.values"), features};
}

/// What every formulation has. `scalars` holds its other values that are not arrays.
void write_shared(const Support& support, const FitSummary& summary, Json scalars, Archive& archive) {
    scalars["kernel"] = support.kernel ? support.kernel->to_string() : "precomputed";
    if (const auto* sparse = std::get_if<SparseMatrix>(&support.vectors)) {
        scalars["sparse_features"] = sparse->cols();
        write_sparse(sparse->view(), archive);
    } else {
        archive.put_matrix("support_vectors", std::get<Matrix>(support.vectors));
    }
    archive.put_integers("support_rows", support.rows);

    scalars["violation"] = summary.violation;
    scalars["converged"] = summary.converged;
    scalars["device"] = summary.device;
    archive.put_text("model", scalars.dump());
    archive.put_reals("objectives", summary.objectives);
    archive.put_integers("iterations", summary.iterations);
    archive.put_reals("equivalents", summary.equivalents);
}

Json read_scalars(const Archive& archive) { return parse_object(archive.text("model"), "its model"); }

Support read_support(const Archive& archive, const Json& scalars) {
    Support support{.rows = archive.integers("support_rows")};
    if (const auto kernel = scalars.at("kernel").get<std::string>(); kernel != "precomputed") {
        support.kernel = Kernel::parse(kernel);
    }
    if (scalars.contains("sparse_features")) {
        support.vectors = read_sparse(archive, scalars.at("sparse_features").get<Index>());
    } else {
        support.vectors = archive.matrix("support_vectors");
    }
    return support;
}

FitSummary read_summary(const Archive& archive, const Json& scalars) {
    return {.objectives = archive.reals("objectives"),
            .iterations = archive.integers("iterations"),
            .equivalents = archive.reals("equivalents"),
            .violation = scalars.at("violation").get<double>(),
            .converged = scalars.at("converged").get<bool>(),
            .device = scalars.at("device").get<std::string>()};
}

struct SvcCodec {
    using Model = SvcModel;
    static constexpr std::array kinds = {"svc", "nu-svc"};

    static Signature signature(const Model& model) {
        const SvcParts& parts = model.parts();
        return signature_with(kinds[parts.from_nu ? 1 : 0], parts.support, parts.classes);
    }
    static void write(const Model& model, Archive& archive) {
        const SvcParts& parts = model.parts();
        write_shared(parts.support, parts.summary, Json::object(), archive);
        archive.put_integers("classes", parts.classes);
        archive.put_integers("support_counts", parts.support_counts);
        archive.put_matrix("coefficients", parts.coefficients);
        archive.put_reals("intercepts", parts.intercepts);
        archive.put_reals("sigmoid_slopes", parts.sigmoid_slopes);
        archive.put_reals("sigmoid_offsets", parts.sigmoid_offsets);
    }
    static Model read(const Archive& archive) {
        const Json scalars = read_scalars(archive);
        return Model({.support = read_support(archive, scalars),
                      .classes = archive.integers("classes"),
                      .support_counts = archive.integers("support_counts"),
                      .coefficients = archive.matrix("coefficients"),
                      .intercepts = archive.reals("intercepts"),
                      .sigmoid_slopes = archive.reals("sigmoid_slopes"),
                      .sigmoid_offsets = archive.reals("sigmoid_offsets"),
                      .from_nu = archive.text("kind") == kinds[1],
                      .summary = read_summary(archive, scalars)});
    }
};

struct SvrCodec {
    using Model = SvrModel;
    static constexpr std::array kinds = {"svr", "nu-svr"};

    static Signature signature(const Model& model) {
        return signature_with(kinds[model.parts().from_nu ? 1 : 0], model.parts().support);
    }
    static void write(const Model& model, Archive& archive) {
        const SvrParts& parts = model.parts();
        Json scalars = {{"intercept", parts.intercept}};
        if (parts.laplace_scale) scalars["laplace_scale"] = *parts.laplace_scale;
        write_shared(parts.support, parts.summary, std::move(scalars), archive);
        archive.put_reals("coefficients", parts.coefficients);
    }
    static Model read(const Archive& archive) {
        const Json scalars = read_scalars(archive);
        SvrParts parts{.support = read_support(archive, scalars),
                       .coefficients = archive.reals("coefficients"),
                       .intercept = scalars.at("intercept").get<double>(),
                       .from_nu = archive.text("kind") == kinds[1],
                       .summary = read_summary(archive, scalars)};
        if (scalars.contains("laplace_scale")) parts.laplace_scale = scalars.at("laplace_scale").get<double>();
        return Model(std::move(parts));
    }
};

struct OneClassCodec {
    using Model = OneClassModel;
    static constexpr std::array kinds = {"one-class"};

    static Signature signature(const Model& model) { return signature_with(kinds[0], model.parts().support); }
    static void write(const Model& model, Archive& archive) {
        const OneClassParts& parts = model.parts();
        write_shared(parts.support, parts.summary, {{"intercept", parts.intercept}}, archive);
        archive.put_reals("coefficients", parts.coefficients);
    }
    static Model read(const Archive& archive) {
        const Json scalars = read_scalars(archive);
        return Model({.support = read_support(archive, scalars),
                      .coefficients = archive.reals("coefficients"),
                      .intercept = scalars.at("intercept").get<double>(),
                      .summary = read_summary(archive, scalars)});
    }
};

}  // namespace

Codec svc_codec() { return make_codec<SvcCodec>(); }
Codec svr_codec() { return make_codec<SvrCodec>(); }
Codec one_class_codec() { return make_codec<OneClassCodec>(); }

}  // namespace io

template void save(const SvcModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template void save(const SvrModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template void save(const OneClassModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<SvcModel> load(const std::filesystem::path&);
template Loaded<SvrModel> load(const std::filesystem::path&);
template Loaded<OneClassModel> load(const std::filesystem::path&);

}  // namespace mercer
