#pragma once

#include <span>

#include "ops/device/backend.hpp"
#include "ops/pairs/kernel_ops.hpp"

// A term of a kernel by way of stored blocks of its values. That is how a product of different profiles is computed.

namespace mercer {

/// One factor of the term, with both sides packed for it.
struct FactorPair {
    const KernelPlan& plan;
    const PackedPoints& a;
    const PackedPoints& b;
};

using TermPairs = std::span<const FactorPair>;

/// The most working memory that these functions take for each pair.
inline constexpr Index block_bytes_per_pair = 2 * sizeof(double);

/// out(i, j) += k(a_i, b_j).
void add_term_block(const Backend& backend, TermPairs term, MutableMatrixView out);

/// out(j, r) += Σ_i weights(i, r) k(a_i, b_j).
void add_term_sums(const Backend& backend, TermPairs term, MatrixView weights, MutableMatrixView out);

/// The values of the product of all the factors but one, without their multiples.
Matrix cofactors_of(const Backend& backend, TermPairs term, std::size_t left_out);

}  // namespace mercer
