#include "backends/cpu/device/blas.hpp"

#include <cblas.h>

#include <limits>
#include <mutex>
#include <string>

#include "core/checks.hpp"
#include "core/elements.hpp"
#include "core/system/shared_library.hpp"
#include "ops/device/dense_ops.hpp"

namespace mercer::cpu {
namespace {

blasint narrow(Index size) {
    require(size <= std::numeric_limits<blasint>::max(), "a matrix side of {} is more than OpenBLAS takes", size);
    return static_cast<blasint>(size);
}

blasint leading(MatrixView view) { return narrow(BlasLayout::of(view).leading); }
CBLAS_TRANSPOSE operation(bool transpose) { return transpose ? CblasTrans : CblasNoTrans; }
CBLAS_TRANSPOSE operation(MatrixView view) { return operation(BlasLayout::of(view).transposed); }

/// The OpenBLAS of SciPy's wheel, or else the system's. The patterns leave out the builds with 64-bit integers.
class OpenBlasFile {
public:
    template <class Function>
    Function* function(const char* name) const {
        return library_.function<Function>(prefix_ + name);
    }

private:
    SharedLibrary library_{
        library_candidates({"libscipy_openblas-*.so", "libopenblasp-*.so", "libopenblas.so.0"},
                           {MERCER_OPENBLAS_FILE, "libopenblas.so.0"}),
        "this model needs OpenBLAS on the CPU; install SciPy's wheel with pip, or Debian's libopenblas0"};
    /// From version 1.14, SciPy renames the functions.
    std::string prefix_ = library_.has("scipy_cblas_dgemm") ? "scipy_" : "";
};

}  // namespace

// Loading OpenBLAS starts its threads and maps their buffers, which work that needs no BLAS should not pay for.
struct SerialBlas::Library {
    using Potrf = void(const char* triangle, const blasint* n, double* a, const blasint* leading, blasint* info,
                       std::size_t triangle_length);
    using Syevd = void(const char* job, const char* triangle, const blasint* n, double* a, const blasint* leading,
                       double* values, double* work, const blasint* work_size, blasint* integers,
                       const blasint* integer_count, blasint* info, std::size_t job_length,
                       std::size_t triangle_length);

    OpenBlasFile file;
    decltype(&cblas_dgemm) gemm = file.function<decltype(cblas_dgemm)>("cblas_dgemm");
    decltype(&cblas_dgemv) gemv = file.function<decltype(cblas_dgemv)>("cblas_dgemv");
    decltype(&cblas_sgemm) sgemm = file.function<decltype(cblas_sgemm)>("cblas_sgemm");
    decltype(&cblas_sgemv) sgemv = file.function<decltype(cblas_sgemv)>("cblas_sgemv");
    decltype(&cblas_dsyrk) syrk = file.function<decltype(cblas_dsyrk)>("cblas_dsyrk");
    decltype(&cblas_dtrsm) trsm = file.function<decltype(cblas_dtrsm)>("cblas_dtrsm");
    Potrf* potrf = file.function<Potrf>("dpotrf_");
    Syevd* syevd = file.function<Syevd>("dsyevd_");
    int (*get_threads)() = file.function<int()>("openblas_get_num_threads");
    void (*set_threads)(int) = file.function<void(int)>("openblas_set_num_threads");

    std::mutex mutex;
    int users = 0;
    int threads_before = 1;
};

SerialBlas::Library& SerialBlas::loaded() {
    static Library library;
    return library;
}

SerialBlas::SerialBlas() : library_(loaded()) {
    const std::scoped_lock lock(library_.mutex);
    if (library_.users++ > 0) return;
    library_.threads_before = library_.get_threads();
    library_.set_threads(1);
}

SerialBlas::~SerialBlas() {
    const std::scoped_lock lock(library_.mutex);
    if (--library_.users == 0) library_.set_threads(library_.threads_before);
}

void SerialBlas::multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const {
    const auto call = [&]<class T>(T, auto gemv, auto gemm) {
        if (out.cols() == 1 && a.cols() > 1 && out.rows() > 1) {
            const MatrixView stored = BlasLayout::of(a).transposed ? transposed(a) : a;
            gemv(CblasColMajor, operation(a), narrow(stored.rows()), narrow(stored.cols()), factor, elements<T>(a),
                 leading(a), elements<T>(b), narrow(b.row_stride()), keep, elements<T>(out), narrow(out.row_stride()));
        } else if (BlasLayout::of(out).transposed) {
            multiply(factor, transposed(b), transposed(a), keep, transposed(out));
        } else {
            gemm(CblasColMajor, operation(a), operation(b), narrow(out.rows()), narrow(out.cols()), narrow(a.cols()),
                 factor, elements<T>(a), leading(a), elements<T>(b), leading(b), keep, elements<T>(out), leading(out));
        }
    };
    out.dtype() == DType::float32 ? call(float{}, library_.sgemv, library_.sgemm)
                                  : call(double{}, library_.gemv, library_.gemm);
}

void SerialBlas::add_gram(double factor, MatrixView a, MutableMatrixView out) const {
    library_.syrk(CblasColMajor, CblasLower, operation(a), narrow(out.rows()), narrow(a.cols()), factor,
                  elements<double>(a), leading(a), 1, elements<double>(out), leading(out));
}

bool SerialBlas::factorise(MutableMatrixView matrix) const {
    const blasint size = narrow(matrix.rows());
    const blasint stride = leading(matrix);
    blasint failed_at = 0;
    library_.potrf("L", &size, elements<double>(matrix), &stride, &failed_at, 1);
    return failed_at == 0;
}

std::vector<double> SerialBlas::diagonalise(MutableMatrixView matrix) const {
    const Index n = matrix.rows();
    // LAPACK's least workspace, and room for its blocked reflections.
    const Index work_values = 2 * n * n + 70 * n + 4200;
    require(work_values <= std::numeric_limits<blasint>::max(),
            "OpenBLAS cannot find all the eigenvectors of a matrix of {} rows; ask for fewer", n);
    const blasint size = narrow(n);
    const blasint stride = leading(matrix);
    const blasint work_size = narrow(work_values);
    const blasint integer_count = narrow(5 * n + 3);
    Matrix work(DType::float64, work_values, 1);
    std::vector<blasint> integers(integer_count);
    std::vector<double> eigenvalues(n);
    blasint status = 0;
    library_.syevd("V", "L", &size, elements<double>(matrix), &stride, eigenvalues.data(),
                   elements<double>(work.mutable_view()), &work_size, integers.data(), &integer_count, &status, 1, 1);
    if (status != 0) throw Error(fmt::format("LAPACK's eigensolver failed with status {}", status));
    return eigenvalues;
}

void SerialBlas::solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const {
    // Contiguous rows are solved from the right: xᵀ = xᵀ L⁻ᵀ.
    const bool by_rows = BlasLayout::of(x).transposed;
    const MatrixView stored = by_rows ? transposed(x) : x;
    library_.trsm(CblasColMajor, by_rows ? CblasRight : CblasLeft, CblasLower, operation(transpose != by_rows),
                  CblasNonUnit, narrow(stored.rows()), narrow(stored.cols()), 1, elements<double>(lower),
                  leading(lower), elements<double>(x), leading(x));
}

}  // namespace mercer::cpu
