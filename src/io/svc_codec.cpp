#include <array>
#include <utility>

#include "core/host_copy.hpp"
#include "io/codec.hpp"
#include "io/frame.hpp"
#include "io/json.hpp"
#include "io/widen.hpp"

namespace mercer {
namespace io {
namespace {

struct SvcCodec {
    using Model = SvcModel;
    static constexpr std::array kinds = {"svc"};
    static Signature signature(const Model& model) {
        const SvcParts& parts = model.parts();
        return {kinds[0], parts.support_vectors.cols(), parts.support_vectors.dtype(), parts.classes};
    }
    static void write(const Model& model, Archive& archive);
    static Model read(const Archive& archive);
};

void SvcCodec::write(const SvcModel& model, Archive& archive) {
    const SvcParts& parts = model.parts();
    const Json scalars = {{"kernel", parts.kernel.to_string()},
                          {"violation", parts.violation},
                          {"converged", parts.converged},
                          {"device", parts.device}};
    archive.put_text("model", scalars.dump());
    archive.put_integers("classes", parts.classes);
    archive.put_matrix("support_vectors", parts.support_vectors);
    archive.put_integers("support_rows", parts.support_rows);
    archive.put_integers("support_counts", parts.support_counts);
    archive.put_matrix("coefficients", parts.coefficients);
    archive.put_reals("intercepts", parts.intercepts);
    archive.put_reals("objectives", parts.objectives);
    archive.put_integers("iterations", parts.iterations);
}

SvcModel SvcCodec::read(const Archive& archive) {
    const Json scalars = parse_object(archive.text("model"), "its model");
    SvcParts parts;
    parts.kernel = Kernel::parse(scalars.at("kernel").get<std::string>());
    scalars.at("violation").get_to(parts.violation);
    scalars.at("converged").get_to(parts.converged);
    scalars.at("device").get_to(parts.device);
    parts.classes = archive.integers("classes");
    parts.support_vectors = archive.matrix("support_vectors");
    parts.support_rows = archive.integers("support_rows");
    parts.support_counts = archive.integers("support_counts");
    parts.coefficients = archive.matrix("coefficients");
    parts.intercepts = archive.reals("intercepts");
    parts.objectives = archive.reals("objectives");
    parts.iterations = archive.integers("iterations");
    return SvcModel(std::move(parts));
}

}  // namespace

Codec svc_codec() { return make_codec<SvcCodec>(); }

SvcModel widen(const SvcModel& model, Index features) {
    const MatrixView narrow = model.parts().support_vectors;
    if (features <= narrow.cols()) return model;
    SvcParts parts = model.parts();
    parts.support_vectors = zeros(narrow.dtype(), narrow.rows(), features);
    copy_on_host(narrow, {}, parts.support_vectors.mutable_view().col_range(0, narrow.cols()), 1);
    return SvcModel(std::move(parts));
}

}  // namespace io

template void save(const SvcModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<SvcModel> load(const std::filesystem::path&);

}  // namespace mercer
