#include "backends/cuda/svm/smo_ops.hpp"

#include "backends/cuda/svm/gram_values.hpp"

namespace mercer::cuda {

int CudaSmoOps::preferred_capacity(Index problems, bool /*stored*/) const {
    // Large sets save rounds, but once the problems fill the GPU, gathering their blocks costs more than that.
    return problems > gpu_.multiprocessors ? 512 : largest_working_set;
}

bool CudaSmoOps::storing_pays(const BatchShape& shape) const {
    // One large problem reads only a part of the matrix, and a fused sum outruns memory in few dimensions.
    return shape.problems > 1 || shape.costs.dims > 256 || shape.rows <= 50'000;
}

double CudaSmoOps::bytes_to_store(const BatchShape& shape) const {
    const Index per_row = GramValues::stride_for(shape.rows) * size_of(shape.costs.dtype) +
                          shape.costs.bytes_per_chosen_row + Index{sizeof(Index)};
    return static_cast<double>(shape.rows) * static_cast<double>(per_row);
}

std::unique_ptr<KernelValues> CudaSmoOps::store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                                       int /*capacity*/, Index /*budget*/) const {
    return std::make_unique<GramValues>(gpu_, source, layouts);
}

}  // namespace mercer::cuda
