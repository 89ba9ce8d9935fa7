#include <array>
#include <utility>

#include "estimators/codecs/codec.hpp"
#include "io/archive/json.hpp"
#include "models/density/density_kernel.hpp"

namespace mercer {
namespace io {
namespace {

struct DensityCodec {
    using Model = KernelDensityModel;
    static constexpr std::array kinds = {"kde"};

    static Signature signature(const Model& model) {
        return {kinds[0], model.parts().points.cols(), model.parts().points.dtype()};
    }

    static void write(const Model& model, Archive& archive) {
        const KernelDensityParts& parts = model.parts();
        const Json scalars = {{"kernel", name_of(parts.kernel)},
                              {"atol", parts.atol},
                              {"rtol", parts.rtol},
                              {"log_offset", parts.log_offset},
                              {"outlier_threshold", parts.outlier_threshold ? Json(*parts.outlier_threshold) : Json()},
                              {"device", parts.device}};
        archive.put_text("model", scalars.dump());
        archive.put_reals("bandwidth", parts.bandwidth);
        archive.put_matrix("points", parts.points);
        archive.put_reals("weights", parts.weights);
    }

    static Model read(const Archive& archive) {
        const Json scalars = parse_object(archive.text("model"), "its model");
        KernelDensityParts parts;
        parts.kernel = parse_density_kernel(scalars.at("kernel").get<std::string>());
        scalars.at("atol").get_to(parts.atol);
        scalars.at("rtol").get_to(parts.rtol);
        scalars.at("log_offset").get_to(parts.log_offset);
        if (const Json& threshold = scalars.at("outlier_threshold"); !threshold.is_null()) {
            parts.outlier_threshold = threshold.get<double>();
        }
        scalars.at("device").get_to(parts.device);
        parts.bandwidth = archive.reals("bandwidth");
        parts.points = archive.matrix("points");
        parts.weights = archive.reals("weights");
        return Model(std::move(parts));
    }
};

}  // namespace

Codec density_codec() { return make_codec<DensityCodec>(); }

}  // namespace io

template void save(const KernelDensityModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<KernelDensityModel> load(const std::filesystem::path&);

}  // namespace mercer
