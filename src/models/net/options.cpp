#include "models/net/options.hpp"

#include <utility>

#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer {
namespace {

void check_ranges(const NetOptions& options) {
    for (const auto& [name, value] : {std::pair{"alpha", options.alpha},
                                      {"power_t", options.power_t},
                                      {"tol", options.tol},
                                      {"init_deviation", options.init_deviation},
                                      {"max_shift", options.max_shift},
                                      {"max_rotation", options.max_rotation},
                                      {"elastic_factor", options.elastic_factor}}) {
        require(value >= 0 && value < infinity, "{} must be finite and not negative, not {}", name, value);
    }
    for (const auto& [name, value] :
         {std::pair{"learning_rate_init", options.learning_rate_init}, {"epsilon", options.epsilon}}) {
        require(value > 0 && value < infinity, "{} must be finite and positive, not {}", name, value);
    }
    for (const auto& [name, value] : {std::pair{"beta_1", options.beta_1},
                                      {"beta_2", options.beta_2},
                                      {"validation_fraction", options.validation_fraction},
                                      {"max_scaling", options.max_scaling}}) {
        require(value >= 0 && value < 1, "{} must be at least 0 and under 1, not {}", name, value);
    }
    for (const auto& [name, value] : {std::pair{"momentum", options.momentum}, {"decay", options.decay}}) {
        require(value >= 0 && value <= 1, "{} must be from 0 to 1, not {}", name, value);
    }
    for (const auto& [name, value] : {std::pair{"batch_size", options.batch_size},
                                      {"decay_every", options.decay_every},
                                      {"max_iter", options.max_iter},
                                      {"max_fun", options.max_fun},
                                      {"n_iter_no_change", options.n_iter_no_change}}) {
        require(value >= 1, "{} must be at least 1, not {}", name, value);
    }
    constexpr double widest_blur = 1e4;
    require(options.elastic_deviation > 0 && options.elastic_deviation <= widest_blur,
            "elastic_deviation must be positive and at most {} pixels, not {}", widest_blur, options.elastic_deviation);
}

}  // namespace

void check_options(const NetOptions& options) {
    check_ranges(options);
    if (options.solver == NetSolver::lbfgs) {
        require(options.augment == Augment::none && !options.transform,
                "augment changes the loss in every epoch, which lbfgs cannot follow; take sgd or adam");
        require(!options.incremental, "partial_fit needs the solver sgd or adam, not lbfgs");
    }
    if (options.incremental) {
        require(!options.early_stopping, "partial_fit does not support early_stopping=True");
        require(options.learning_rate != Schedule::cosine,
                "the cosine schedule needs to know the last epoch, which partial_fit does not; take step");
    }
}

NetClassifierOptions simard_net() {
    NetClassifierOptions options;
    options.conv_layers = {{5, 5, 2}, {50, 5, 2}};
    return options;
}

}  // namespace mercer
