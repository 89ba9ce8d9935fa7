#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "core/context_impl.hpp"
#include "core/numeric.hpp"
#include "models/net/examples.hpp"
#include "models/net/net_input.hpp"

namespace mercer {

/// Rows and their labels, on the device.
struct Group {
    NetInput x;
    MatrixView labels;

    Index rows() const { return x.rows(); }
    Group part(Range rows) const { return {x.part(rows), labels.row_range(rows.first, rows.count)}; }
};

/// Brings chosen rows to the device in groups, and distorts them on the way.
///
/// If they come from the host, or pass through the user's function, a second thread makes the next group meanwhile.
class Feed {
public:
    /// It gets a group's number, and must wait for the device before it returns.
    using Use = std::function<void(Index, const Group&)>;

    /// The device keeps all the rows if they fit in `spare_bytes`. Throws `InvalidArgument` unless they are finite.
    Feed(const Context::Impl& context, const Backend& backend, const Examples& examples, const NetOptions& options,
         Index most_rows, Index spare_bytes);

    /// The copies of a row that it holds for each of `most_rows`.
    static Index copies_of_a_row(const NetOptions& options);

    /// The rows as they were given, in groups of `most_rows`.
    void for_plain_groups(std::span<const Index> rows, const Use& use);
    /// Group g starts at rows[cuts[g]], and the last cut is the end. Row i is distorted as image `first_image` + i.
    void for_augmented_groups(std::span<const Index> rows, std::span<const Index> cuts, std::uint64_t first_image,
                              const Use& use);

private:
    struct Slot {
        Matrix x;
        Matrix labels;
        SparseInput sparse = {};
    };

    void for_groups(std::span<const Index> rows, std::span<const Index> cuts, std::optional<std::uint64_t> first_image,
                    const Use& use);
    Group fetch(std::span<const Index> rows, std::optional<std::uint64_t> first_image, Slot& slot);
    NetInput fetch_sparse(std::span<const Index> rows, SparseInput& to) const;
    void fetch_transformed(std::span<const Index> rows, MutableMatrixView to) const;
    void distort(MatrixView images, std::uint64_t first_image, MutableMatrixView to);

    const Context::Impl& context_;
    const Backend& backend_;
    const NetOptions& options_;
    const SparseView* sparse_;  ///< If it is set, the rows stay on the host, and `given_` holds their values.
    MatrixView given_;
    Index most_rows_;
    Matrix kept_;  ///< The device's copy of the rows, if it has one.
    MatrixView x_;
    Matrix labels_;
    std::array<Slot, 2> slots_;

    ImageShape image_;
    Matrix undistorted_;
    Matrix fields_;
    Matrix half_smoothed_;
    Matrix blur_down_;
    Matrix blur_across_;
};

}  // namespace mercer
