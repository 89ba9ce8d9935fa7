#include <array>
#include <utility>

#include "estimators/codecs/codec.hpp"
#include "io/archive/json.hpp"
#include "models/mean_shift/mean_shift.hpp"

namespace mercer {
namespace io {
namespace {

struct MeanShiftCodec {
    using Model = MeanShiftModel;
    static constexpr std::array kinds = {"mean-shift"};

    static Signature signature(const Model& model) {
        return {kinds[0], model.parts().centres.cols(), model.parts().centres.dtype()};
    }

    static void write(const Model& model, Archive& archive) {
        const MeanShiftParts& parts = model.parts();
        const Json scalars = {{"kernel", name_of(parts.kernel)},
                              {"bandwidth", parts.bandwidth},
                              {"iterations", parts.iterations},
                              {"unconverged", parts.unconverged},
                              {"device", parts.device}};
        archive.put_text("model", scalars.dump());
        archive.put_matrix("centres", parts.centres);
        archive.put_integers("labels", parts.labels);
    }

    static Model read(const Archive& archive) {
        const Json scalars = parse_object(archive.text("model"), "its model");
        MeanShiftParts parts;
        parts.kernel = parse_mean_shift_kernel(scalars.at("kernel").get<std::string>());
        scalars.at("bandwidth").get_to(parts.bandwidth);
        scalars.at("iterations").get_to(parts.iterations);
        scalars.at("unconverged").get_to(parts.unconverged);
        scalars.at("device").get_to(parts.device);
        parts.centres = archive.matrix("centres");
        parts.labels = archive.integers("labels");
        return Model(std::move(parts));
    }
};

}  // namespace

Codec mean_shift_codec() { return make_codec<MeanShiftCodec>(); }

}  // namespace io

template void save(const MeanShiftModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<MeanShiftModel> load(const std::filesystem::path&);

}  // namespace mercer
