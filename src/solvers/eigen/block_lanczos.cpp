#include "solvers/eigen/block_lanczos.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"

namespace mercer {
namespace {

/// An orthonormal V, with A V and the upper triangle of Vᵀ A V.
class Basis {
public:
    Basis(const Vectors& vectors, Index rows, Index capacity)
        : vectors_(vectors),
          columns_(vectors.empty(rows, capacity)),
          products_(vectors.empty(rows, capacity)),
          projection_(vectors.filled(capacity, capacity, 0)) {}

    Index size() const { return size_; }
    Index room() const { return columns_.cols() - size_; }
    MatrixView columns() const { return columns_.view().col_range(0, size_); }

    /// Adds what is new in columns of length 1. Returns false if nothing is.
    bool extend(Matrix block, const LinearMap& product) {
        // The second round removes what rounding left of the first.
        for (int round = 0; round < 2 && block.cols() > 0; ++round) block = orthonormalised(std::move(block));
        const Range added{size_, block.cols()};
        if (added.count == 0) return false;
        Matrix image = vectors_.empty(block.rows(), added.count);
        product(block, image.mutable_view());
        require(std::isfinite(vectors_.dot(image, image)), "the matrix's products overflow; scale the data down");
        vectors_.backend().copy(block, columns_.mutable_view().col_range(added.first, added.count));
        vectors_.backend().copy(image, products_.mutable_view().col_range(added.first, added.count));
        size_ = added.end();
        vectors_.backend().copy(vectors_.product(transposed(columns()), image),
                                projection().col_range(added.first, added.count));
        return true;
    }

    /// The largest Ritz values, with their vectors in the coordinates of the basis.
    Eigenpairs ritz_pairs(Index count) { return largest_eigenpairs(vectors_, vectors_.copy_of(projection()), count); }

    /// A V y - λ V y for the first of them.
    Matrix residuals(const Eigenpairs& ritz, Index count) const {
        const MatrixView coordinates = ritz.vectors.view().col_range(0, count);
        Matrix scaled = vectors_.empty(size_, count);
        vectors_.combine_columns(ritz.values, coordinates, std::vector(count, 0.0), scaled.mutable_view());
        Matrix residuals = vectors_.product(products_.view().col_range(0, size_), coordinates);
        vectors_.dense().multiply(-1, columns(), scaled, 1, residuals.mutable_view());
        return residuals;
    }

    /// Shrinks it to these Ritz vectors, and gives them their new coordinates.
    void restart(Eigenpairs& ritz) {
        for (Matrix* matrix : {&columns_, &products_}) {
            vectors_.backend().copy(vectors_.product(matrix->view().col_range(0, size_), ritz.vectors),
                                    matrix->mutable_view().col_range(0, ritz.vectors.cols()));
        }
        size_ = ritz.vectors.cols();
        vectors_.backend().fill(projection(), 0);
        vectors_.backend().copy(vectors_.column_of(ritz.values), diagonal_of(projection()));
        ritz.vectors = vectors_.filled(size_, size_, 0);
        vectors_.backend().fill(diagonal_of(ritz.vectors.mutable_view()), 1);
    }

private:
    MutableMatrixView projection() { return projection_.mutable_view().row_range(0, size_).col_range(0, size_); }

    /// Against the basis, and then by the eigenvectors of the block's Gram matrix (Stathopoulos and Wu's SVQB), which
    /// drops the directions that rounding has swamped.
    Matrix orthonormalised(Matrix block) const {
        constexpr double least_square = 1e-12;
        if (size_ > 0) {
            vectors_.dense().multiply(-1, columns(), vectors_.product(transposed(columns()), block), 1,
                                      block.mutable_view());
        }
        Matrix gram = vectors_.filled(block.cols(), block.cols(), 0);
        vectors_.dense().add_gram(1, transposed(block.view()), transposed(gram.mutable_view()));
        Eigenpairs axes = largest_eigenpairs(vectors_, gram, block.cols());
        std::erase_if(axes.values, [](double square) { return !(square > least_square); });
        if (axes.values.empty()) return {};
        for (double& value : axes.values) value = 1 / std::sqrt(value);
        const MutableMatrixView kept = axes.vectors.mutable_view().col_range(0, std::ssize(axes.values));
        vectors_.combine_columns(axes.values, kept, std::vector(axes.values.size(), 0.0), kept);
        return vectors_.product(block, kept);
    }

    const Vectors& vectors_;
    Matrix columns_;
    Matrix products_;
    Matrix projection_;
    Index size_ = 0;
};

std::vector<double> lengths_of(const Vectors& vectors, MatrixView block) {
    std::vector<double> lengths = vectors.dots(block, block);
    for (double& length : lengths) length = std::sqrt(length);
    return lengths;
}

/// The chosen columns, of which there is one at least, at length 1.
Matrix unit_columns(const Vectors& vectors, MatrixView block, std::span<const Index> chosen) {
    Matrix columns = vectors.empty(block.rows(), std::ssize(chosen));
    if (columns.cols() == block.cols()) {
        vectors.backend().copy(block, columns.mutable_view());
    } else {
        vectors.backend().gather(transposed(block), chosen, transposed(columns.mutable_view()));
    }
    std::vector<double> factors = lengths_of(vectors, columns);
    for (double& factor : factors) factor = 1 / factor;
    vectors.combine_columns(factors, columns, std::vector(factors.size(), 0.0), columns.mutable_view());
    return columns;
}

}  // namespace

LanczosResult block_lanczos(const Vectors& vectors, const LinearMap& product, MatrixView start,
                            const LanczosOptions& options) {
    constexpr double basis_rounding = 2e-13;  // What many restarts leave.
    const Index width = start.cols();
    Basis basis(vectors, start.rows(), lanczos_basis_size(width));
    basis.extend(unit_columns(vectors, start, numbers_in({0, width})), product);
    require(basis.size() == width, "the first block of the eigensolver is not independent; try another seed");

    for (LanczosResult result{.pairs = {}, .products = 1};; ++result.products) {
        Eigenpairs ritz = basis.ritz_pairs(std::min(basis.size(), 2 * width));
        const Matrix residuals = basis.residuals(ritz, width);
        const std::vector<double> lengths = lengths_of(vectors, residuals);
        const double largest = std::max(ritz.values.front(), -ritz.values.back());
        const double noise = std::max(options.noise(largest), basis_rounding * largest);
        std::vector<Index> unconverged;
        result.residual = 0;
        for (Index r = 0; r < width; ++r) {
            const double relative = lengths[r] > noise ? lengths[r] / std::abs(ritz.values[r]) : 0;
            if (relative > options.tol) unconverged.push_back(r);
            if (r < options.count) result.residual = std::max(result.residual, relative);
        }
        result.converged = result.residual <= options.tol;
        options.on_step(result.residual);

        if (!result.converged && result.products < options.max_products) {
            if (basis.room() < std::ssize(unconverged)) basis.restart(ritz);
            if (basis.extend(unit_columns(vectors, residuals, unconverged), product)) continue;
        }
        result.pairs = {{ritz.values.begin(), ritz.values.begin() + width},
                        vectors.product(basis.columns(), ritz.vectors.view().col_range(0, width))};
        return result;
    }
}

}  // namespace mercer
