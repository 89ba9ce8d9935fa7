// Every type of model that a file can hold. Each function is defined in its family's file, so that no family is
// compiled against another.

#include <algorithm>
#include <stdexcept>
#include <string>

#include "estimators/codecs/codec.hpp"

namespace mercer::io {

Codec density_codec();
Codec gaussian_process_codec();
Codec kernel_ridge_codec();
Codec rbf_codec();
Codec ranker_codec();
Codec mean_shift_codec();
Codec grid_regressor_codec();
Codec grid_classifier_codec();
Codec net_classifier_codec();
Codec net_regressor_codec();
Codec svc_codec();
Codec svr_codec();
Codec one_class_codec();

namespace {

const std::vector<Codec>& codecs() {
    // clang-format off
    static const std::vector<Codec> all = {
        density_codec(),
        gaussian_process_codec(),
        kernel_ridge_codec(),
        rbf_codec(),
        ranker_codec(),
        mean_shift_codec(),
        grid_regressor_codec(),
        grid_classifier_codec(),
        net_classifier_codec(),
        net_regressor_codec(),
        svc_codec(),
        svr_codec(),
        one_class_codec(),
    };
    // clang-format on
    return all;
}

}  // namespace

const Codec& codec_of(const std::type_info& type) {
    const auto found = std::ranges::find_if(codecs(), [&](const Codec& codec) { return *codec.type == type; });
    if (found == codecs().end()) throw std::logic_error(std::string("no codec is listed for ") + type.name());
    return *found;
}

const Codec* find_codec(std::string_view kind) {
    const auto found =
        std::ranges::find_if(codecs(), [&](const Codec& codec) { return std::ranges::count(codec.kinds, kind) > 0; });
    return found == codecs().end() ? nullptr : &*found;
}

}  // namespace mercer::io
