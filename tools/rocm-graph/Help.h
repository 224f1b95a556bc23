#pragma once

#include <CLI/CLI.hpp>

namespace rx {

/// Help without CLI11's names for types and validators, as in `INT:INT in [1 - 64]=20`. An option
/// that is used wrongly says what it takes.
class Help : public CLI::Formatter {
public:
  std::string make_option_opts(const CLI::Option *option) const override {
    if (option->get_type_size() == 0 || !option->nonpositional())
      return "";
    std::string type = option->get_type_name();
    type = type.substr(0, type.find(':'));
    return ' ' + (type == "TEXT" ? "PATH" : type.ends_with("INT") || type == "FLOAT" ? "N" : type);
  }

  std::string make_option_desc(const CLI::Option *option) const override {
    std::string text = option->get_description();
    if (!option->get_default_str().empty())
      text += "; by default, " + option->get_default_str();
    if (option->get_required() && option->nonpositional())
      text += " (required)";
    for (const CLI::Option *needed : option->get_needs())
      text += " (with " + needed->get_name() + ")";
    return text;
  }
};

} // namespace rx
