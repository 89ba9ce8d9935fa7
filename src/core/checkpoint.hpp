#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/context_impl.hpp"

namespace mercer {

/// A hash of all that decides a fit's result. It tells accidents apart, not forgeries.
class Fingerprint {
public:
    /// Numbers and enumerations.
    template <class... Values>
    Fingerprint& add(Values... values) {
        static_assert((... && (std::is_arithmetic_v<Values> || std::is_enum_v<Values>)));
        (add_bytes(std::as_bytes(std::span(&values, 1))), ...);
        return *this;
    }
    /// A contiguous range of numbers or characters.
    template <class Values>
    Fingerprint& add_array(const Values& values) {
        return add_bytes(std::as_bytes(std::span(values)));
    }
    /// On the host, with any strides. For rows on a device, see `add_rows` in ops/device/sharded_rows.hpp.
    Fingerprint& add_matrix(MatrixView values);

    std::uint64_t value() const { return hash_; }

private:
    Fingerprint& add_bytes(std::span<const std::byte> bytes);
    void mix(std::uint64_t word);

    std::uint64_t hash_ = 0;
};

/// Named arrays, from which a fit can go on.
using CheckpointState = std::map<std::string, std::vector<double>>;

/// One fit's side of `ContextOptions::checkpoint`, and idle without it. Every rank makes each call, and rank 0 alone
/// reads and writes.
class Checkpoint {
public:
    using Describe = std::function<void(Fingerprint&)>;

    /// `describe` adds the kind of model, this rank's data, and the problem as format 1 hashes it. It is called only if
    /// there is a store. Format 2 also holds the context's `parameters`, so a new option needs no line there.
    /// `in_format_1` is another way in which such a file may describe this fit.
    /// Throws `InvalidArgument` if the store holds the state of another fit, and `FormatError` if it is damaged.
    Checkpoint(const Context::Impl& context, const Describe& describe, const Describe& in_format_1 = {});

    bool is_on() const { return store_ != nullptr; }
    /// As it was last saved, by this run or an earlier one. Empty for a new fit.
    const CheckpointState& state() const { return state_; }
    /// Whether it is time to save, by rank 0's clock.
    bool is_due() const;
    /// Replaces these arrays of the state, keeps the others, and writes it.
    void save(CheckpointState changes);

private:
    using Clock = std::chrono::steady_clock;

    void decode(std::string_view bytes, std::uint64_t other_fingerprint);

    const Communicator& ranks_;
    std::shared_ptr<const CheckpointStore> store_;
    std::chrono::duration<double> interval_;
    Clock::time_point saved_at_ = Clock::now();
    std::uint64_t fingerprint_ = 0;
    std::string parameters_;
    CheckpointState state_;
};

}  // namespace mercer
