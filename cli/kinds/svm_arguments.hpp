#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kinds/classes.hpp"
#include "kinds/kernel_options.hpp"
#include "kinds/kind.hpp"
#include "mercer/svm.hpp"

namespace mercer::cli {

enum class Formulation : std::uint8_t { svc, nu_svc, svr, nu_svr, one_class };

/// The options of one SVM formulation, for `mercer train` and `mercer tune`.
class SvmArguments {
public:
    explicit SvmArguments(Formulation formulation) : formulation_(formulation) {}

    /// A search has its own --C and --gamma.
    void add_to(Command& command, bool for_search = false);
    /// Without `fit`. It refers to this object.
    Trainer trainer() const;

    bool classifies() const { return formulation_ <= Formulation::nu_svc; }
    SvcOptions svc_options(const Context& context, const Training& training, std::span<const Label> labels) const;
    SvrOptions svr_options(const Context& context, const Training& training) const;
    Fitted fit(const Context& context, const Training& training) const;

    KernelOptions kernel;
    double C = 1;

private:
    bool has_cost() const { return formulation_ != Formulation::nu_svc && formulation_ != Formulation::one_class; }
    bool has_nu() const { return formulation_ != Formulation::svc && formulation_ != Formulation::svr; }
    void add_chunk_options(Command& command);
    void check() const;
    std::optional<Chunking> chunking() const;
    Json parameters(const Training& training) const;

    Formulation formulation_;
    ClassWeights class_weights_;
    double nu_ = 0.5;
    double epsilon_ = 0.1;
    double tol_ = 1e-3;
    Index max_iter_ = -1;
    bool probability_ = false;
    bool shrinking_ = true;
    bool is_chunked_ = false;
    std::optional<Chunking> chunk_options_;  ///< Set if any was given.
};

inline Samples samples_of(const Table& table) { return table.sparse ? Samples(*table.sparse) : Samples(table.x); }

void warn_of_violation(double violation);

}  // namespace mercer::cli
