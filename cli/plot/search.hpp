#pragma once

#include <string>

#include "mercer/evaluation.hpp"

namespace mercer::cli {

/// The mean score over one searched parameter or two, with any others as at the best point. As SVG text.
std::string plot_search(const SearchResult& result);

}  // namespace mercer::cli
