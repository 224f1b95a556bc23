// Trials and records as flat JSON objects, whose keys are also the database's columns. These throw.
#pragma once

#include "rx/Tune/Trial.h"

#include <nlohmann/json.hpp>

namespace rx {

using Json = nlohmann::ordered_json;

void to_json(Json &json, const Trial &trial);
void from_json(const Json &json, Trial &trial);
void to_json(Json &json, const Record &record);
void from_json(const Json &json, Record &record);

Json parseJson(std::string_view text);

/// Replaces bytes that are not UTF-8, which a compiler's log may hold.
inline std::string printJson(const Json &json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

} // namespace rx
