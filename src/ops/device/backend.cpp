#include "ops/device/backend.hpp"

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "core/checks.hpp"
#include "ops/device/tasks.hpp"

namespace mercer {

void Backend::fill(MutableMatrixView to, double value) const { run(tasks::Fill{to, value}); }

void Backend::add_scaled(MatrixView from, double factor, MutableMatrixView to) const {
    run(tasks::AddScaled{from, factor, to});
}

double float64_slowdown_for(int ratio) {
    if (const char* setting = std::getenv("MERCER_FLOAT64_SLOWDOWN"); setting != nullptr && *setting != 0) {
        const std::string_view text = setting;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), ratio);
        require(error == std::errc() && end == text.data() + text.size() && ratio >= 1,
                "MERCER_FLOAT64_SLOWDOWN must be a positive whole number, not '{}'", text);
    }
    return ratio > 2 ? ratio : 1;
}

}  // namespace mercer
