#include <array>
#include <utility>

#include "estimators/codecs/codec.hpp"
#include "io/archive/json.hpp"
#include "mercer/gaussian_process.hpp"
#include "mercer/ranking.hpp"
#include "models/regression/solver_choice.hpp"

namespace mercer {
namespace io {
namespace {

Signature signature_as(const char* kind, const KernelExpansion& expansion) {
    return {kind, expansion.points.cols(), expansion.points.dtype()};
}

void write_expansion(const KernelExpansion& expansion, Json scalars, Archive& archive) {
    scalars["kernel"] = expansion.kernel.to_string();
    scalars["collapsed"] = expansion.collapsed;
    archive.put_text("model", scalars.dump());
    archive.put_matrix("points", expansion.points);
    archive.put_matrix("weights", expansion.weights);
}

KernelExpansion read_expansion(const Json& scalars, const Archive& archive) {
    return {Kernel::parse(scalars.at("kernel").get<std::string>()), archive.matrix("points"), archive.matrix("weights"),
            scalars.at("collapsed").get<bool>()};
}

Json scalars_of(const SolveSummary& summary) {
    return {{"solver", name_of(summary.solver)},
            {"iterations", summary.iterations},
            {"residual", summary.residual},
            {"converged", summary.converged},
            {"device", summary.device}};
}

SolveSummary read_summary(const Json& scalars) {
    return {parse_linear_solver(scalars.at("solver").get<std::string>()), scalars.at("iterations").get<Index>(),
            scalars.at("residual").get<double>(), scalars.at("converged").get<bool>(),
            scalars.at("device").get<std::string>()};
}

Json read_scalars(const Archive& archive) { return parse_object(archive.text("model"), "its model"); }

struct GaussianProcessCodec {
    using Model = GaussianProcessModel;
    static constexpr std::array kinds = {"gp"};

    static Signature signature(const Model& model) { return signature_as(kinds[0], model.parts().expansion); }

    static void write(const Model& model, Archive& archive) {
        const GaussianProcessParts& parts = model.parts();
        Json scalars = scalars_of(parts.summary);
        scalars["noise"] = parts.noise;
        scalars["requested_solver"] = name_of(parts.solver);
        scalars["tol"] = parts.tol;
        scalars["learning_converged"] = parts.learning_converged;
        write_expansion(parts.expansion, std::move(scalars), archive);
        archive.put_matrix("targets", parts.targets);
        archive.put_reals("offsets", parts.offsets);
        archive.put_reals("scales", parts.scales);
        archive.put_reals("alpha", parts.alpha);
        archive.put_reals("likelihood", parts.likelihood
                                            ? std::vector{parts.likelihood->value, parts.likelihood->standard_error}
                                            : std::vector<double>());
    }

    static Model read(const Archive& archive) {
        const Json scalars = read_scalars(archive);
        const std::vector<double> likelihood = archive.reals("likelihood");
        return Model(
            {read_expansion(scalars, archive), archive.matrix("targets"), archive.reals("offsets"),
             archive.reals("scales"), archive.reals("alpha"), scalars.at("noise").get<double>(),
             parse_linear_solver(scalars.at("requested_solver").get<std::string>()), scalars.at("tol").get<double>(),
             read_summary(scalars),
             likelihood.size() == 2 ? std::optional(LogLikelihood{likelihood[0], likelihood[1]}) : std::nullopt,
             scalars.at("learning_converged").get<bool>()});
    }
};

struct KernelRidgeCodec {
    using Model = KernelRidgeModel;
    static constexpr std::array kinds = {"kernel-ridge"};

    static Signature signature(const Model& model) { return signature_as(kinds[0], model.parts().expansion); }

    static void write(const Model& model, Archive& archive) {
        write_expansion(model.parts().expansion, scalars_of(model.parts().summary), archive);
    }

    static Model read(const Archive& archive) {
        const Json scalars = read_scalars(archive);
        return Model({read_expansion(scalars, archive), read_summary(scalars)});
    }
};

struct RbfCodec {
    using Model = RbfModel;
    static constexpr std::array kinds = {"rbf"};

    static Signature signature(const Model& model) { return signature_as(kinds[0], model.parts().expansion); }

    static void write(const Model& model, Archive& archive) {
        const RbfParts& parts = model.parts();
        write_expansion(parts.expansion,
                        {{"iterations", parts.iterations},
                         {"gain", parts.gain},
                         {"converged", parts.converged},
                         {"device", parts.device}},
                        archive);
    }

    static Model read(const Archive& archive) {
        const Json scalars = read_scalars(archive);
        return Model({read_expansion(scalars, archive), scalars.at("iterations").get<Index>(),
                      scalars.at("gain").get<double>(), scalars.at("converged").get<bool>(),
                      scalars.at("device").get<std::string>()});
    }
};

struct RankerCodec {
    using Model = RankerModel;
    static constexpr std::array kinds = {"rank"};

    static Signature signature(const Model& model) {
        return {kinds[0], std::ssize(model.parts().weights), model.parts().dtype};
    }

    static void write(const Model& model, Archive& archive) {
        const RankerParts& parts = model.parts();
        const Json scalars = {{"float32", parts.dtype == DType::float32},
                              {"pairs", parts.pairs},
                              {"iterations", parts.iterations},
                              {"gradient", parts.gradient},
                              {"converged", parts.converged},
                              {"device", parts.device}};
        archive.put_text("model", scalars.dump());
        archive.put_reals("weights", parts.weights);
        archive.put_reals("grade_edges", parts.grade_edges);
    }

    static Model read(const Archive& archive) {
        const Json scalars = read_scalars(archive);
        return Model({archive.reals("weights"), archive.reals("grade_edges"),
                      scalars.at("float32").get<bool>() ? DType::float32 : DType::float64,
                      scalars.at("pairs").get<Index>(), scalars.at("iterations").get<Index>(),
                      scalars.at("gradient").get<double>(), scalars.at("converged").get<bool>(),
                      scalars.at("device").get<std::string>()});
    }
};

}  // namespace

Codec gaussian_process_codec() { return make_codec<GaussianProcessCodec>(); }
Codec kernel_ridge_codec() { return make_codec<KernelRidgeCodec>(); }
Codec rbf_codec() { return make_codec<RbfCodec>(); }
Codec ranker_codec() { return make_codec<RankerCodec>(); }

}  // namespace io

template void save(const GaussianProcessModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<GaussianProcessModel> load(const std::filesystem::path&);
template void save(const KernelRidgeModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<KernelRidgeModel> load(const std::filesystem::path&);
template void save(const RbfModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<RbfModel> load(const std::filesystem::path&);
template void save(const RankerModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<RankerModel> load(const std::filesystem::path&);

}  // namespace mercer
