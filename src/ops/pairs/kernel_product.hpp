#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <tuple>

#include "ops/pairs/symmetric_sum.hpp"

namespace mercer {

/// A kernel bound to both its targets and its sources, on any number of devices.
///
/// The longer side is cut into equal shares: one for each device, and two where data streams from the host, so
/// that one share's copies overlap the other's work. A single share uses symmetry if the targets are the sources.
class KernelProduct {
public:
    /// The points must outlive the product. If `recurring`, what is prepared is kept for the next call.
    KernelProduct(Kernel kernel, MatrixView targets, MatrixView sources, bool recurring);

    /// As `PairOperator::reduce`, in the precision of `out`.
    void reduce(const Backends& devices, Reduction reduction, MatrixView weights, MutableMatrixView out,
                const ProgressCallback& progress) const;

private:
    Backends workers_on(const Backends& devices, DType dtype, Index columns) const;
    const PairOperator& operator_for(const Backend& backend, DType dtype, Range targets, Range sources) const;
    const SymmetricSum& symmetric_for(const Backend& backend, DType dtype) const;

    Kernel kernel_;
    MatrixView targets_;
    MatrixView sources_;
    bool recurring_;

    mutable std::mutex mutex_;
    mutable std::map<std::tuple<std::string, DType, Range, Range>, PairOperator> operators_;
    mutable std::map<std::pair<std::string, DType>, SymmetricSum> symmetric_;
};

/// Takes the sums over more sources into a float64 `total`. Both are on the host.
void merge_sums(Reduction reduction, MatrixView part, MutableMatrixView total);

}  // namespace mercer
