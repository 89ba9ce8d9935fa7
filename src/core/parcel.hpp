#pragma once

#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "mercer/error.hpp"
#include "mercer/matrix.hpp"

// Plain values and arrays as one run of bytes, for an exchange or a checkpoint.

namespace mercer {

class Parcel {
public:
    template <class T>
    Parcel& put(const T& value) {
        return append(std::span(&value, 1));
    }
    /// Any contiguous range, with its size.
    template <class Values>
    Parcel& put_array(const Values& values) {
        return put(std::ssize(values)).append(std::span(values));
    }

    const std::string& bytes() const { return bytes_; }

private:
    template <class T>
    Parcel& append(std::span<T> values) {
        static_assert(std::is_trivially_copyable_v<T>);
        bytes_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
        return *this;
    }

    std::string bytes_;
};

/// Takes things out in the order that they were put in. Throws `FormatError` past the end.
class ParcelReader {
public:
    explicit ParcelReader(std::string_view bytes) : rest_(bytes) {}

    bool is_spent() const { return rest_.empty(); }

    template <class T>
    T take() {
        T value{};
        const std::string_view bytes = next(1, sizeof(T));
        std::memcpy(&value, bytes.data(), bytes.size());
        return value;
    }
    /// Adds an array to the end of `values`, and returns its size.
    template <class T>
    Index take_onto(std::vector<T>& values) {
        const auto count = take<Index>();
        const std::string_view bytes = next(count, sizeof(T));
        values.resize(values.size() + count);
        if (count > 0) std::memcpy(&values[values.size() - count], bytes.data(), bytes.size());
        return count;
    }
    std::string_view take_text() { return next(take<Index>(), 1); }

private:
    std::string_view next(Index count, Index size) {
        if (count < 0 || count > std::ssize(rest_) / size) throw FormatError("the data is cut short");
        const std::string_view bytes = rest_.substr(0, count * size);
        rest_.remove_prefix(bytes.size());
        return bytes;
    }

    std::string_view rest_;
};

}  // namespace mercer
