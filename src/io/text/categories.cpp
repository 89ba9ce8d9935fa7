#include "io/text/categories.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <numeric>

#include "core/elements.hpp"
#include "io/limits.hpp"
#include "io/text/cell.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

/// What two spellings of a value may differ in. Each takes in those before it.
enum class Leeway : std::uint8_t { none, form, whole_numbers, letter_case, numbers };

/// What all the spellings of a value share: its characters in Unicode's NFC, with one space for any run of blanks.
std::u32string key_of(std::string text, Leeway leeway) {
    if (leeway == Leeway::none) return {text.begin(), text.end()};
    // Longer numbers may differ beyond the digits of a float64.
    if (const std::optional<double> number = text.size() <= 15 ? parse_number(text) : std::nullopt) {
        const bool whole =
            *number == std::trunc(*number) && !is_zero_padded(text) && std::ranges::none_of(text, is_letter);
        if (leeway >= (whole ? Leeway::whole_numbers : Leeway::numbers)) text = fmt::to_string(*number);
    }
    const int steps = UTF8PROC_COMPOSE | UTF8PROC_IGNORE | (leeway >= Leeway::letter_case ? UTF8PROC_CASEFOLD : 0);
    std::uint8_t* bytes = nullptr;
    const Index size = utf8proc_map(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &bytes,
                                    static_cast<utf8proc_option_t>(steps));
    const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
    if (size < 0) return key_of(text, Leeway::none);
    std::u32string key;
    for (Index at = 0; at < size;) {
        utf8proc_int32_t code = 0;
        at += utf8proc_iterate(bytes + at, size - at, &code);
        const bool blank = code < ' ' || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
        if (!blank || !(key.empty() || key.ends_with(' '))) key += blank ? U' ' : static_cast<char32_t>(code);
    }
    if (key.ends_with(' ')) key.pop_back();
    return key;
}

}  // namespace

double Categories::code(std::string_view cell) {
    auto found = codes_.find(cell);
    overflowed_ = overflowed_ || (found == codes_.end() && std::ssize(codes_) == limits::categories);
    if (overflowed_) return missing_value;
    if (found == codes_.end()) {
        found = codes_.emplace(spellings_.emplace_back(cell), codes_.size()).first;
        counts_.push_back(0);
    }
    ++counts_[found->second];
    return static_cast<double>(found->second);
}

bool Categories::are_identifiers() const {
    const Index cells = std::reduce(counts_.begin(), counts_.end());
    return cells >= 10 && 10 * std::ssize(counts_) > 9 * cells;
}

std::vector<std::string> Categories::values(bool exact) const {
    const auto is_code = [](const std::string& text) { return key_of(text, Leeway::form).size() <= 2; };
    Leeway leeway = Leeway::form;
    if (!exact) leeway = std::ranges::all_of(spellings_, is_code) ? Leeway::whole_numbers : Leeway::letter_case;
    // The least spelling wins a tie, so that the order of the rows does not matter.
    std::unordered_map<std::u32string, std::pair<Index, std::string_view>> commonest;
    for (std::size_t i = 0; i < spellings_.size(); ++i) {
        auto& best = commonest[key_of(spellings_[i], leeway)];
        best = std::min(best, {-counts_[i], spellings_[i]});
    }
    std::vector<std::string> values;
    values.reserve(commonest.size());
    for (const auto& [key, best] : commonest) values.emplace_back(best.second);
    std::ranges::sort(values);
    return values;
}

std::string too_many_values() {
    return fmt::format(
        "it has more than the limit of {} different values; leave it out with --ignore, or choose another --target",
        limits::categories);
}

std::vector<Index> translation(std::span<const std::string> found, std::span<const std::string> known) {
    std::vector<Index> indices(found.size(), -1);
    for (const Leeway leeway :
         {Leeway::none, Leeway::form, Leeway::whole_numbers, Leeway::letter_case, Leeway::numbers}) {
        if (std::ranges::count(indices, -1) == 0) break;
        std::unordered_map<std::u32string, Index> places;
        for (Index i = 0; i < std::ssize(known); ++i) {
            if (const auto [entry, is_new] = places.emplace(key_of(known[i], leeway), i); !is_new) entry->second = -1;
        }
        for (std::size_t i = 0; i < found.size(); ++i) {
            if (indices[i] < 0) indices[i] = places.emplace(key_of(found[i], leeway), -1).first->second;
        }
    }
    return indices;
}

void renumber(MutableMatrixView codes, std::span<const Index> indices) {
    for (Index row = 0; !indices.empty() && row < codes.rows(); ++row) {
        if (const double code = codes(row, 0); !std::isnan(code))
            set_element(codes, row, 0, static_cast<double>(indices[static_cast<std::size_t>(code)]));
    }
}

}  // namespace mercer::io
