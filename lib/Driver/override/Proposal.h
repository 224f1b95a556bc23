// The text of a hand-written kernel. docs/override.md gives its form.
#pragma once

#include "rx/Support/Files.h"
#include "rx/Tune/Candidate.h"

#include <vector>

namespace rx {

/// What the text calls its kernel.
inline constexpr std::string_view kProposalName = "proposal";

struct Proposal {
  /// Refuses whatever could make a compiler read a file.
  static Result<Proposal> parse(std::string_view text);

  /// Without the byte-order mark that some editors write.
  static Result<std::string> readText(const Path &path);

  /// The site that any text names, or nothing.
  static std::string siteOf(std::string_view text);
  /// Any text, naming only `site`. Its lines keep their numbers.
  static std::string withSite(std::string_view text, std::string_view site);

  /// Every choice of the parameters, the defaults first.
  std::vector<Config> configs() const;
  /// `text`, where each parameter has only its value in `config`.
  std::string pinnedTo(const Config &config) const;
  /// The C++, after the definitions of the default parameters. Its kernel is called `name`.
  std::string codeNamed(std::string_view name) const;

  std::string text;
  /// With the default parameters.
  int64_t blocks = 0, threads = 0, ldsBytes = 0, exchangeBytes = 0;

private:
  /// `text` without comments. It is what was checked, and what compilers get.
  std::string code;
  std::map<std::string, std::vector<int64_t>> parameters;
};

} // namespace rx
