#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "io/libsvm/libsvm_rows.hpp"
#include "mercer/svm.hpp"

// LIBSVM's model file: a header of "key value..." lines, "SV", and a row for each support vector.

namespace mercer::io {

/// In the order of svm-train's -s and -t.
enum class LibsvmType : std::uint8_t { c_svc, nu_svc, one_class, epsilon_svr, nu_svr };
enum class LibsvmKernelType : std::uint8_t { linear, polynomial, rbf, sigmoid, precomputed };
inline constexpr std::array libsvm_type_names = {"c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"};
inline constexpr std::array libsvm_kernel_names = {"linear", "polynomial", "rbf", "sigmoid", "precomputed"};

constexpr bool is_classifier(LibsvmType type) { return type <= LibsvmType::nu_svc; }
constexpr bool is_regressor(LibsvmType type) { return type >= LibsvmType::epsilon_svr; }

/// All the kernels that the format can hold.
struct LibsvmKernel {
    LibsvmKernelType type = LibsvmKernelType::rbf;
    int degree = 3;
    double gamma = 0;
    double coef0 = 0;

    bool has_degree() const { return type == LibsvmKernelType::polynomial; }
    bool has_coef0() const { return has_degree() || type == LibsvmKernelType::sigmoid; }
    bool has_gamma() const { return has_coef0() || type == LibsvmKernelType::rbf; }
    bool is_precomputed() const { return type == LibsvmKernelType::precomputed; }
    /// Unset if it is precomputed.
    std::optional<Kernel> to_kernel() const;
};

struct LibsvmModel {
    LibsvmType type = LibsvmType::c_svc;
    LibsvmKernel kernel = {};
    /// Its rows are sparse, and column i holds index i. A classifier that saw one label has none.
    std::variant<std::monostate, SvcModel, SvrModel, OneClassModel> model = {};
    /// Class i of the model stands for labels[i], so that pairs and ties follow LIBSVM's order.
    std::vector<Label> labels = {};
    /// For a precomputed kernel: the index under which a data file has the value for each of the model's columns.
    std::vector<Index> serials = {};
};

/// A failure leaves an older file whole.
void write_libsvm_model(const LibsvmModel& model, const std::filesystem::path& path);
/// Throws `FormatError` with the line and the cause.
LibsvmModel read_libsvm_model(const std::filesystem::path& path);

/// The number that each row of a precomputed kernel has under index 0.
std::vector<Index> serial_numbers(const LibsvmRows& rows);
/// Entry (i, j) is what row i has under index serials[j].
Matrix precomputed_values(const LibsvmRows& rows, std::span<const Index> serials);

}  // namespace mercer::io
