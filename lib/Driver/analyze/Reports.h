// An analysis as text, as JSON and as a page.
#pragma once

#include "rx/Profile/Analysis.h"

namespace rx {

using Table = std::vector<std::vector<std::string>>;

std::string fixed(double value, int places);

/// A kernel's name without its namespaces' boilerplate, cut to about `most` bytes.
std::string shortened(std::string_view name, size_t most);

/// The totals, a sentence to a line.
std::vector<std::string> headlinesOf(const profile::Analysis &analysis);

/// A table with its headings first, and what it holds.
struct Section {
  std::string title;
  Table table;
};

/// Each has at most `top` rows, and names of at most `mostName` bytes.
std::vector<Section> sectionsOf(const profile::Analysis &analysis, size_t top, size_t mostName);

void printAnalysis(std::ostream &out, const profile::Analysis &analysis, size_t top);

std::string bottlenecksJson(const profile::Analysis &analysis, const Path &input);
std::string summaryJson(const profile::Analysis &analysis, const Path &input);

/// One HTML file that runs no script and loads nothing.
std::string analysisPage(const profile::Analysis &analysis, const Path &input);

} // namespace rx
