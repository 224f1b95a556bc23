#include "Proposal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/Regex.h"

namespace rx {
namespace {
using llvm::StringRef;
using Parameters = std::map<std::string, std::vector<int64_t>>;

constexpr size_t kMostTextBytes = 1 << 20, kMostFormulaBytes = 200, kMostConfigs = 4096;

bool isWordPart(char c) { return llvm::isAlnum(c) || c == '_'; }

/// A line such as `// blocks: 8` or `// param UNROLL: 1 2`.
struct Fact {
  StringRef key, parameter, value;

  static std::optional<Fact> of(StringRef line) {
    static const llvm::Regex kForm("^// *(site|blocks|lds|exchange|param +([^ :]+)) *:(.*)$");
    llvm::SmallVector<StringRef> parts;
    if (!kForm.match(line.trim(), &parts))
      return std::nullopt;
    return Fact{parts[1], parts[2], parts[3].trim()};
  }
};

/// Whole numbers and parameters, joined by + - * and a / that rounds up.
class Formula {
public:
  static Result<int64_t> evaluate(StringRef what, StringRef text, const Parameters &parameters,
                                  int64_t least, int64_t most) {
    Formula formula(text, parameters);
    std::optional<int64_t> value = text.size() <= kMostFormulaBytes ? formula.sum() : std::nullopt;
    if (!value || !formula.rest.trim().empty())
      return fail(what.str(), " is '", text.take_front(kMostFormulaBytes).str(),
                  "', which has no value; use whole numbers, parameters, + - * / and brackets");
    if (*value < least || *value > most)
      return fail(what.str(), " is ", *value, ", and must be from ", least, " to ", most);
    return *value;
  }

private:
  Formula(StringRef text, const Parameters &parameters) : rest(text), parameters(parameters) {}

  bool take(StringRef sign) {
    rest = rest.ltrim();
    return rest.consume_front(sign);
  }

  std::optional<int64_t> sum() {
    std::optional<int64_t> left = product();
    for (bool adds = false; left && ((adds = take("+")) || take("-"));) {
      std::optional<int64_t> right = product();
      if (!right)
        return std::nullopt;
      left = adds ? llvm::checkedAdd(*left, *right) : llvm::checkedSub(*left, *right);
    }
    return left;
  }

  std::optional<int64_t> product() {
    std::optional<int64_t> left = factor();
    for (bool multiplies = false; left && ((multiplies = take("*")) || take("/"));) {
      std::optional<int64_t> right = factor();
      if (!right || (!multiplies && *right <= 0))
        return std::nullopt;
      left = multiplies ? llvm::checkedMul(*left, *right) : llvm::divideCeilSigned(*left, *right);
    }
    return left;
  }

  std::optional<int64_t> factor() {
    if (take("(")) {
      std::optional<int64_t> inner = sum();
      return take(")") ? inner : std::nullopt;
    }
    StringRef word = rest.take_while(isWordPart);
    rest = rest.drop_front(word.size());
    if (auto found = parameters.find(word.str()); found != parameters.end())
      return found->second.front();
    int64_t number = 0;
    return word.getAsInteger(0, number) ? std::nullopt : std::optional(number);
  }

  StringRef rest;
  const Parameters &parameters;
};

/// Keeps the number of lines, so that a compiler's errors point into the text as it was written.
std::string withoutComments(StringRef text) {
  std::string code;
  while (!text.empty()) {
    size_t length = 1;
    if (text.starts_with("//")) {
      length = text.find('\n');
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size()) + 2;
      code += ' ' + std::string(text.take_front(length).count('\n'), '\n');
    } else {
      code += text.front() == '\n' || !llvm::isSpace(text.front()) ? text.front() : ' ';
    }
    text = text.substr(length);
  }
  return code;
}

/// Reserved names and our macros are allowed by list, since some of them paste tokens or hold
/// assembly.
Result<> checkWord(StringRef word) {
  static const llvm::Regex kSuspect("^(asm$|import$|__|_[A-Z]|RX_)");
  static const llvm::Regex kAllowed(
      "^(__builtin_.*|__restrict|__restrict__|__attribute__|__bf16|_Float16|"
      "RX_(KERNEL|MATRIX_KERNEL|DEVICE|LAMBDA|EACH|RARELY))$");
  if (!kSuspect.match(word) || kAllowed.match(word))
    return {};
  return fail("'", word.str(), "' is not allowed; there is no assembly, and there are no HIP ",
              "headers: use RX_KERNEL, RX_DEVICE, arch::thread(), arch::block(), arch::barrier() ",
              "and lds<BYTES>()");
}

/// Strings are not told from code, which can only refuse more.
Result<> checkLine(StringRef line) {
  static const llvm::Regex kUnroll("^ *# *pragma +unroll( [^#]*)?$");
  if ((line.contains('#') && !kUnroll.match(line)) || line.contains("%:") || line.contains("??"))
    return fail("the only directive allowed is #pragma unroll; no file can be included");
  if (llvm::any_of(line, [](char c) { return !llvm::isPrint(c) || c == '\\'; }))
    return fail("backslashes, and characters that are not printable ASCII, are not allowed");
  while (!(line = line.drop_until(isWordPart)).empty()) {
    StringRef word = line.take_while(isWordPart);
    RX_TRY(checkWord(word));
    line = line.drop_front(word.size());
  }
  return {};
}

Result<> addParameter(const Fact &fact, Parameters &parameters) {
  static const llvm::Regex kName("^[A-Z][A-Z0-9_]*$");
  std::string name = fact.parameter.str();
  if (!kName.match(name) || name.starts_with("RX_") || parameters.contains(name))
    return fail("parameter '", name, "' needs a name of its own, in capitals");
  std::vector<int64_t> &values = parameters[name];
  size_t others = 1;
  for (const auto &entry : parameters)
    others *= std::max<size_t>(entry.second.size(), 1);
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(fact.value, words, " ,\t");
  if (words.empty() || words.size() * others > kMostConfigs)
    return fail("parameter '", name, "' needs a value, and all together may have ", kMostConfigs,
                " combinations");
  for (StringRef word : words)
    if (int64_t value = RX_TRY(Formula::evaluate(name, word, {}, 0, INT32_MAX));
        !llvm::is_contained(values, value))
      values.push_back(value);
  return {};
}

} // namespace

Result<Proposal> Proposal::parse(std::string_view text) {
  constexpr int64_t kMostThreads = 1024, kMostLdsBytes = 1 << 18, kMostExchangeBytes = 1 << 30;
  if (text.size() > kMostTextBytes)
    return fail("it is longer than ", kMostTextBytes, " bytes");
  Proposal proposal;
  proposal.text = text;
  proposal.code = withoutComments(text);
  int number = 0;
  for (StringRef line : llvm::split(proposal.code, '\n')) {
    ++number;
    if (Result<> checked = checkLine(line); !checked)
      return fail("line ", number, ": ", checked.error());
  }

  std::map<StringRef, StringRef> facts;
  for (StringRef line : llvm::split(text, '\n'))
    if (std::optional<Fact> fact = Fact::of(line); fact && !fact->parameter.empty())
      RX_TRY(addParameter(*fact, proposal.parameters));
    else if (fact && !facts.emplace(fact->key, fact->value).second)
      return fail("it has two lines '// ", fact->key.str(), ":'");

  static const llvm::Regex kKernel(
      toText("RX_(MATRIX_)?KERNEL *\\(([^,;{]*),[^;{]*\\)[ \n]*", kProposalName, "[ \n]*\\("));
  llvm::SmallVector<StringRef> parts;
  StringRef code = proposal.code;
  size_t start = std::min(code.find("RX_KERNEL"), code.find("RX_MATRIX_KERNEL"));
  if (code.count("RX_KERNEL") + code.count("RX_MATRIX_KERNEL") != 1 ||
      !kKernel.match(code.substr(start), &parts))
    return fail("it must define one kernel, as RX_KERNEL(THREADS, 1) ", kProposalName, "(...)");
  if (!facts.contains("blocks"))
    return fail("it must give its grid, on a line '// blocks: N'");
  auto valueOf = [&](StringRef key, int64_t least, int64_t most) {
    return Formula::evaluate(key, facts.emplace(key, "0").first->second, proposal.parameters, least,
                             most);
  };
  proposal.threads =
      RX_TRY(Formula::evaluate("threads", parts[2], proposal.parameters, 1, kMostThreads));
  proposal.blocks =
      RX_TRY(valueOf("blocks", 1, UINT32_MAX / std::max<int64_t>(proposal.threads, 2)));
  proposal.ldsBytes = RX_TRY(valueOf("lds", 0, kMostLdsBytes));
  proposal.exchangeBytes = RX_TRY(valueOf("exchange", 0, kMostExchangeBytes));
  return proposal;
}

Result<std::string> Proposal::readText(const Path &path) {
  Bytes file = RX_TRY(mapFile(path));
  StringRef text = file.view;
  text.consume_front("\xef\xbb\xbf");
  return text.str();
}

std::string Proposal::siteOf(std::string_view text) {
  for (StringRef line : llvm::split(text, '\n'))
    if (std::optional<Fact> fact = Fact::of(line); fact && fact->key == "site")
      return fact->value.str();
  return {};
}

std::string Proposal::withSite(std::string_view text, std::string_view site) {
  std::string result;
  for (StringRef line : llvm::split(StringRef(text).rtrim(), '\n')) {
    std::optional<Fact> fact = Fact::of(line);
    result += (fact && fact->key == "site" ? "" : line.str()) + '\n';
  }
  return toText(result, "// site: ", site, '\n');
}

std::vector<Config> Proposal::configs() const {
  std::vector<Config> all(1);
  for (const auto &[name, values] : parameters)
    for (Config config : std::exchange(all, {}))
      for (int64_t value : values) {
        config[name] = value;
        all.push_back(config);
      }
  return all;
}

std::string Proposal::pinnedTo(const Config &config) const {
  std::vector<std::string> lines;
  for (StringRef line : llvm::split(text, '\n')) {
    std::optional<Fact> fact = Fact::of(line);
    std::string name = fact ? fact->parameter.str() : "";
    lines.push_back(name.empty() ? line.str() : toText("// param ", name, ": ", config.at(name)));
  }
  return llvm::join(lines, "\n");
}

std::string Proposal::codeNamed(std::string_view name) const {
  std::string result;
  for (const auto &[parameter, values] : parameters)
    result += toText("#define ", parameter, ' ', values.front(), '\n');
  result += toText("#line 1 \"", kProposalName, "\"\n");
  for (StringRef rest = code; !rest.empty();) {
    StringRef word = rest.take_front(std::max<size_t>(rest.take_while(isWordPart).size(), 1));
    result += word == StringRef(kProposalName) ? name : std::string_view(word);
    rest = rest.drop_front(word.size());
  }
  result += "\n#line 1 \"after the proposal\"\n";
  for (const auto &entry : parameters)
    result += toText("#undef ", entry.first, '\n');
  return result;
}

} // namespace rx
