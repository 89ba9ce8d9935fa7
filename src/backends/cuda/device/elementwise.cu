// A thread per element of the result. Bound by memory.

#include "backends/cuda/device/elementwise.hpp"
#include "backends/cuda/device/launch.cuh"

namespace mercer::cuda {
namespace {

struct Gathered {
    MatrixView from;
    const Index* rows;
    __device__ double operator()(Index row, Index col) const { return from(rows == nullptr ? row : rows[row], col); }
};

struct Constant {
    double value;
    __device__ double operator()(Index, Index) const { return value; }
};

struct ScaledSum {
    MatrixView from;
    double factor;
    MatrixView to;
    __device__ double operator()(Index row, Index col) const { return to(row, col) + factor * from(row, col); }
};

struct Mapped {
    const Feature* features;
    MatrixView points;
    __device__ double operator()(Index row, Index col) const {
        return features[col].value(points(row, features[col].column));
    }
};

struct PulledBack {
    const Feature* features;
    MatrixView points;
    MatrixView slopes;
    MatrixView out;
    __device__ double operator()(Index row, Index col) const {
        return out(row, col) + pull_back(features, points, slopes, row, col);
    }
};

template <class Value>
__global__ void assign_elements(MutableMatrixView to, Value value) {
    for (Index e = grid_index(); e < to.rows() * to.cols(); e += grid_stride()) {
        const Index row = e / to.cols();
        const Index col = e - row * to.cols();
        write(to, row, col, value(row, col));
    }
}

template <class Value>
void assign(MutableMatrixView to, Value value) {
    assign_elements<<<blocks_for(to.rows() * to.cols()), default_threads, 0, stream()>>>(to, value);
    check_launch("writing a matrix");
}

}  // namespace

void gather_on_gpu(MatrixView from, const Index* rows, MutableMatrixView to) { assign(to, Gathered{from, rows}); }

void fill(MutableMatrixView to, double value) { assign(to, Constant{value}); }

void add_scaled(MatrixView from, double factor, MutableMatrixView to) { assign(to, ScaledSum{from, factor, to}); }

void map_features(const Feature* features, MatrixView points, MutableMatrixView mapped) {
    assign(mapped, Mapped{features, points});
}

void add_pulled_back(const Feature* features, MatrixView points, MatrixView slopes, MutableMatrixView out) {
    assign(out, PulledBack{features, points, slopes, out});
}

}  // namespace mercer::cuda
