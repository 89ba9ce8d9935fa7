#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>
#include <utility>

#include "estimators/codecs/codec.hpp"
#include "io/archive/json.hpp"
#include "models/sparse_grid/grid.hpp"

namespace mercer {
namespace io {
namespace {

void write_parts(const SparseGridParts& parts, Archive& archive) {
    Json scalars = {{"basis", name_of(parts.grid.basis)},
                    {"iterations", parts.iterations},
                    {"residual", parts.residual},
                    {"converged", parts.converged},
                    {"device", parts.device}};
    if (parts.intercept) {
        scalars["intercept"] = *parts.intercept;
        archive.put_text("format_version", "2");  // A reader of version 1 would leave it out of the answers.
    }
    archive.put_text("model", scalars.dump());
    archive.put_integers("levels", std::vector<Index>(parts.grid.levels.begin(), parts.grid.levels.end()));
    archive.put_integers("indices", std::vector<Index>(parts.grid.indices.begin(), parts.grid.indices.end()));
    archive.put_reals("low", parts.low);
    archive.put_reals("high", parts.high);
    archive.put_matrix("coefficients", parts.coefficients);
    archive.put_integers("classes", parts.classes);
    archive.put_reals("validation_errors", parts.validation_errors);
}

/// A value out of range stays so, for the model to refuse.
std::vector<std::int32_t> narrowed(const std::vector<Index>& values) {
    std::vector<std::int32_t> narrow(values.size());
    std::ranges::transform(values, narrow.begin(), [](Index value) {
        return static_cast<std::int32_t>(std::clamp<Index>(value, -1, std::numeric_limits<std::int32_t>::max()));
    });
    return narrow;
}

SparseGridParts read_parts(const Archive& archive) {
    const Json scalars = parse_object(archive.text("model"), "its model");
    SparseGridParts parts;
    scalars.at("iterations").get_to(parts.iterations);
    scalars.at("residual").get_to(parts.residual);
    scalars.at("converged").get_to(parts.converged);
    scalars.at("device").get_to(parts.device);
    if (scalars.contains("intercept")) parts.intercept = scalars.at("intercept").get<double>();
    parts.low = archive.reals("low");
    parts.high = archive.reals("high");
    parts.grid = {parse_grid_basis(scalars.at("basis").get<std::string>()), std::ssize(parts.low),
                  narrowed(archive.integers("levels")), narrowed(archive.integers("indices"))};
    parts.coefficients = archive.matrix("coefficients");
    parts.classes = archive.integers("classes");
    parts.validation_errors = archive.reals("validation_errors");
    return parts;
}

template <class GridModel>
struct GridCodec {
    using Model = GridModel;
    static constexpr std::array kinds = {std::is_same_v<Model, SparseGridRegressorModel> ? "grid-regressor"
                                                                                         : "grid-classifier"};

    static Signature signature(const Model& model) {
        const SparseGridParts& parts = model.parts();
        return {kinds[0], parts.grid.features, parts.coefficients.dtype(), parts.classes};
    }
    static void write(const Model& model, Archive& archive) { write_parts(model.parts(), archive); }
    static Model read(const Archive& archive) { return Model(read_parts(archive)); }
};

}  // namespace

Codec grid_regressor_codec() { return make_codec<GridCodec<SparseGridRegressorModel>>(); }
Codec grid_classifier_codec() { return make_codec<GridCodec<SparseGridClassifierModel>>(); }

}  // namespace io

template void save(const SparseGridRegressorModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<SparseGridRegressorModel> load(const std::filesystem::path&);
template void save(const SparseGridClassifierModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<SparseGridClassifierModel> load(const std::filesystem::path&);

}  // namespace mercer
