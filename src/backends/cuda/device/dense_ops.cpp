#include "backends/cuda/device/dense_ops.hpp"

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "backends/cuda/device/installation.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "core/checks.hpp"
#include "core/elements.hpp"
#include "core/memory_budget.hpp"
#include "core/numeric.hpp"
#include "core/system/shared_library.hpp"

#define MERCER_LOADED(name) file.function<decltype(name)>(#name)

namespace mercer::cuda {
namespace {

std::string cublas_file() { return fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR); }
std::string cusolver_file() { return fmt::format("libcusolver.so.{}", CUSOLVER_VER_MAJOR); }

std::vector<std::string> places_of(const std::string& file) {
    return library_candidates({file}, {file, MERCER_CUDA_LIBRARY_FOLDER "/" + file});
}

SharedLibrary open_library(const std::string& file) {
    return {places_of(file),
            fmt::format("this model needs {} on the GPU; {}, or choose the CPU", file, library_advice)};
}

void check_status(int status, const char* library) {
    // The two libraries number this differently.
    const bool blas = std::string_view(library) == "cuBLAS";
    if (status == (blas ? int{CUBLAS_STATUS_ALLOC_FAILED} : int{CUSOLVER_STATUS_ALLOC_FAILED})) {
        throw AllocationFailure(fmt::format("the GPU has no memory left for {}", library));
    }
    if (status != 0) throw DeviceError(fmt::format("{} failed with status {}", library, status));
}

struct Cublas {
    using Handle = cublasHandle_t;
    static constexpr const char* name = "cuBLAS";

    SharedLibrary file = open_library(cublas_file());
    decltype(&cublasCreate_v2) create = MERCER_LOADED(cublasCreate_v2);
    decltype(&cublasSetStream_v2) set_stream = MERCER_LOADED(cublasSetStream_v2);
    decltype(&cublasDgemm_v2_64) gemm = MERCER_LOADED(cublasDgemm_v2_64);
    decltype(&cublasDgemv_v2_64) gemv = MERCER_LOADED(cublasDgemv_v2_64);
    decltype(&cublasSgemm_v2_64) sgemm = MERCER_LOADED(cublasSgemm_v2_64);
    decltype(&cublasSgemv_v2_64) sgemv = MERCER_LOADED(cublasSgemv_v2_64);
    decltype(&cublasDgemmStridedBatched_64) gemms = MERCER_LOADED(cublasDgemmStridedBatched_64);
    decltype(&cublasSgemmStridedBatched_64) sgemms = MERCER_LOADED(cublasSgemmStridedBatched_64);
    decltype(&cublasDsyrk_v2_64) syrk = MERCER_LOADED(cublasDsyrk_v2_64);
    decltype(&cublasDtrsm_v2_64) trsm = MERCER_LOADED(cublasDtrsm_v2_64);
};

struct Cusolver {
    using Handle = cusolverDnHandle_t;
    static constexpr const char* name = "cuSOLVER";

    SharedLibrary file = open_library(cusolver_file());
    decltype(&cusolverDnCreate) create = MERCER_LOADED(cusolverDnCreate);
    decltype(&cusolverDnSetStream) set_stream = MERCER_LOADED(cusolverDnSetStream);
    decltype(&cusolverDnXpotrf_bufferSize) potrf_sizes = MERCER_LOADED(cusolverDnXpotrf_bufferSize);
    decltype(&cusolverDnXpotrf) potrf = MERCER_LOADED(cusolverDnXpotrf);
    decltype(&cusolverDnXsyevd_bufferSize) syevd_sizes = MERCER_LOADED(cusolverDnXsyevd_bufferSize);
    decltype(&cusolverDnXsyevd) syevd = MERCER_LOADED(cusolverDnXsyevd);
};

/// A library's handle for the current GPU, which one thread keeps for its life, since work queued through it may
/// use its workspace. Handles are slow to make, so a thread that ends leaves its own to the next.
template <class Library>
class ThreadHandle {
public:
    static const Library& library() {
        static const Library loaded;
        return loaded;
    }

    static typename Library::Handle on(const Gpu& gpu) {
        thread_local ThreadHandle of_thread;
        Handle& handle = of_thread.by_gpu_[gpu.ordinal];
        if (handle == nullptr) handle = spare_or_new(gpu);
        return handle;
    }

    ~ThreadHandle() {
        const std::scoped_lock lock(spares().mutex);
        spares().by_gpu.insert(by_gpu_.begin(), by_gpu_.end());
    }

private:
    using Handle = typename Library::Handle;
    struct Spares {
        std::mutex mutex;
        std::multimap<int, Handle> by_gpu;
    };

    /// Never destroyed: a thread may end after the program's statics.
    static Spares& spares() {
        static auto* const all = new Spares;
        return *all;
    }

    static Handle spare_or_new(const Gpu& gpu) {
        const std::scoped_lock lock(spares().mutex);
        if (const auto spare = spares().by_gpu.extract(gpu.ordinal); spare && spare.mapped()) return spare.mapped();
        Handle handle = nullptr;
        check_status(library().create(&handle), Library::name);
        check_status(library().set_stream(handle, stream()), Library::name);
        return handle;
    }

    std::map<int, Handle> by_gpu_;
};

using Blas = ThreadHandle<Cublas>;
using Solver = ThreadHandle<Cusolver>;

constexpr double one = 1;

Index leading(MatrixView view) { return BlasLayout::of(view).leading; }
cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }
cublasOperation_t operation(MatrixView view) { return operation(BlasLayout::of(view).transposed); }

}  // namespace

std::string missing_library() {
    for (const std::string& file : {cublas_file(), cusolver_file()}) {
        if (!SharedLibrary::exists(places_of(file))) return file;
    }
    return "";
}

Index CudaDenseOps::per_launch(MatrixView out, Index operations) const {
    return std::max<Index>(static_cast<Index>(speed_.operations_per_launch(out.dtype())) / operations, 1);
}

void CudaDenseOps::multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const {
    if (out.empty()) return;
    if (const Index step = per_launch(out, out.rows() * out.cols()); step < a.cols()) {
        for (Index first = 0; first < a.cols(); first += step) {
            const Index count = piece_at(first, step, a.cols()).count;
            multiply(factor, a.col_range(first, count), b.row_range(first, count), first == 0 ? keep : 1, out);
        }
        return;
    }
    const OnGpu current(gpu_);
    const auto call = [&]<class T>(T alpha, T beta, auto gemv, auto gemm) {
        if (out.cols() == 1 && a.cols() > 1 && out.rows() > 1) {
            const MatrixView stored = BlasLayout::of(a).transposed ? transposed(a) : a;
            check_status(gemv(Blas::on(gpu_), operation(a), stored.rows(), stored.cols(), &alpha, elements<T>(a),
                              leading(a), elements<T>(b), b.row_stride(), &beta, elements<T>(out), out.row_stride()),
                         Cublas::name);
        } else if (BlasLayout::of(out).transposed) {
            multiply(factor, transposed(b), transposed(a), keep, transposed(out));
        } else {
            check_status(
                gemm(Blas::on(gpu_), operation(a), operation(b), out.rows(), out.cols(), a.cols(), &alpha,
                     elements<T>(a), leading(a), elements<T>(b), leading(b), &beta, elements<T>(out), leading(out)),
                Cublas::name);
        }
    };
    const Cublas& library = Blas::library();
    if (out.dtype() == DType::float64) return call(factor, keep, library.gemv, library.gemm);
    call(static_cast<float>(factor), static_cast<float>(keep), library.sgemv, library.sgemm);
}

void CudaDenseOps::multiply_in_parts(MatrixView a, MatrixView b, int parts, MutableMatrixView out) const {
    if (parts == 1) return multiply(1, a, b, 0, out);
    const OnGpu current(gpu_);
    const Index run = a.cols() / parts;
    const auto call = [&]<class T>(T alpha, T beta, auto gemms) {
        // cuBLAS reads each matrix as its transpose.
        check_status(gemms(Blas::on(gpu_), CUBLAS_OP_N, CUBLAS_OP_N, b.cols(), a.rows(), run, &alpha, elements<T>(b),
                           b.cols(), run * b.cols(), elements<T>(a), a.cols(), run, &beta, elements<T>(out), b.cols(),
                           a.rows() * b.cols(), parts),
                     Cublas::name);
    };
    out.dtype() == DType::float32 ? call(1.0F, 0.0F, Blas::library().sgemms) : call(1.0, 0.0, Blas::library().gemms);
}

void CudaDenseOps::add_gram(double factor, MatrixView a, MutableMatrixView out) const {
    if (a.empty()) return;
    const OnGpu current(gpu_);
    const Index step = per_launch(out, out.rows() * (out.rows() + 1) / 2);
    for (Index first = 0; first < a.cols(); first += step) {
        const MatrixView part = a.col_range(first, piece_at(first, step, a.cols()).count);
        check_status(Blas::library().syrk(Blas::on(gpu_), CUBLAS_FILL_MODE_LOWER, operation(part), out.rows(),
                                          part.cols(), &factor, elements<double>(part), leading(part), &one,
                                          elements<double>(out), leading(out)),
                     Cublas::name);
    }
}

bool CudaDenseOps::factorise(MutableMatrixView matrix) const {
    if (matrix.empty()) return true;
    const OnGpu current(gpu_);
    const Cusolver& library = Solver::library();
    std::size_t gpu_bytes = 0;
    std::size_t host_bytes = 0;
    check_status(library.potrf_sizes(Solver::on(gpu_), nullptr, CUBLAS_FILL_MODE_LOWER, matrix.rows(), CUDA_R_64F,
                                     matrix.data(), leading(matrix), CUDA_R_64F, &gpu_bytes, &host_bytes),
                 Cusolver::name);
    const auto on_gpu = allocate(gpu_, static_cast<Index>(gpu_bytes));
    std::vector<std::byte> on_host(host_bytes);
    const auto status = allocate_zeros<int>(gpu_, 1);
    check_status(
        library.potrf(Solver::on(gpu_), nullptr, CUBLAS_FILL_MODE_LOWER, matrix.rows(), CUDA_R_64F, matrix.data(),
                      leading(matrix), CUDA_R_64F, on_gpu.get(), gpu_bytes, on_host.data(), host_bytes, status.get()),
        Cusolver::name);
    int failed_at = 0;
    download(status.get(), &failed_at, sizeof(failed_at));
    return failed_at == 0;
}

std::vector<double> CudaDenseOps::diagonalise(MutableMatrixView matrix) const {
    if (matrix.empty()) return {};
    const OnGpu current(gpu_);
    const Cusolver& library = Solver::library();
    const auto values = allocate_array<double>(gpu_, matrix.rows());
    std::size_t gpu_bytes = 0;
    std::size_t host_bytes = 0;
    check_status(library.syevd_sizes(Solver::on(gpu_), nullptr, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER,
                                     matrix.rows(), CUDA_R_64F, matrix.data(), leading(matrix), CUDA_R_64F,
                                     values.get(), CUDA_R_64F, &gpu_bytes, &host_bytes),
                 Cusolver::name);
    const auto on_gpu = allocate(gpu_, static_cast<Index>(gpu_bytes));
    std::vector<std::byte> on_host(host_bytes);
    const auto status = allocate_zeros<int>(gpu_, 1);
    check_status(library.syevd(Solver::on(gpu_), nullptr, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER,
                               matrix.rows(), CUDA_R_64F, matrix.data(), leading(matrix), CUDA_R_64F, values.get(),
                               CUDA_R_64F, on_gpu.get(), gpu_bytes, on_host.data(), host_bytes, status.get()),
                 Cusolver::name);
    int unconverged = 0;
    download(status.get(), &unconverged, sizeof(unconverged));
    check_status(unconverged, "cuSOLVER's eigensolver");
    std::vector<double> eigenvalues(matrix.rows());
    download(values.get(), eigenvalues.data(), matrix.rows() * Index{sizeof(double)});
    return eigenvalues;
}

void CudaDenseOps::solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const {
    if (x.empty()) return;
    if (const Index step = per_launch(x, x.rows() * (x.rows() + 1) / 2); step < x.cols()) {
        for (Index first = 0; first < x.cols(); first += step)
            solve_triangular(lower, transpose, x.col_range(first, piece_at(first, step, x.cols()).count));
        return;
    }
    const OnGpu current(gpu_);
    // Contiguous rows are solved from the right: xᵀ = xᵀ L⁻ᵀ.
    const bool by_rows = BlasLayout::of(x).transposed;
    const MatrixView stored = by_rows ? transposed(x) : x;
    check_status(
        Blas::library().trsm(Blas::on(gpu_), by_rows ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER,
                             operation(transpose != by_rows), CUBLAS_DIAG_NON_UNIT, stored.rows(), stored.cols(), &one,
                             elements<double>(lower), leading(lower), elements<double>(x), leading(x)),
        Cublas::name);
}

}  // namespace mercer::cuda
