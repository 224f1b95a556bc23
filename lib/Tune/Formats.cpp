#include "rx/Tune/Formats.h"

#include "Json.h"
#include "rx/Support/JsonLimits.h"

namespace rx {

constexpr int kConfigFileFormat = 1;

NLOHMANN_JSON_SERIALIZE_ENUM(Outcome, {{Outcome::NotBuilt, "not built"},
                                       {Outcome::Crashed, "crashed"},
                                       {Outcome::Hung, "hung"},
                                       {Outcome::Wrong, "wrong"},
                                       {Outcome::Unchecked, "unchecked"},
                                       {Outcome::Right, "right"}})

static Json printKey(const std::string &name, const TuningKey &key) {
  return {{"name", name},
          {"site", key.site},
          {"target", key.target},
          {"device", key.device},
          {"compiler", key.compiler}};
}

static TuningKey parseKey(const Json &json) {
  return {json.at("site"), json.at("target"), json.value("device", ""), json.value("compiler", "")};
}

/// The library would turn 1.5 and true into integers.
static Config parseConfig(const Json &json) {
  for (const auto &[name, value] : json.at("config").items())
    if (!value.is_number_integer())
      throw std::runtime_error("'" + name + "' in a config is not a whole number");
  return json.at("config");
}

void to_json(Json &json, const Trial &trial) {
  json = printKey(trial.name, trial.key);
  json.update({{"model", trial.model},
               {"strategy", trial.strategy},
               {"config", trial.config},
               {"outcome", trial.outcome},
               {"detail", trial.detail},
               {"microseconds", trial.timing.microseconds},
               {"jitter", trial.timing.jitter},
               {"modelled_microseconds", trial.modelledMicroseconds},
               {"reward", trial.reward},
               {"seconds", trial.seconds},
               {"finished", trial.finished}});
}

void from_json(const Json &json, Trial &trial) {
  trial = {.key = parseKey(json),
           .name = json.at("name"),
           .model = json.at("model"),
           .strategy = json.at("strategy"),
           .config = parseConfig(json),
           .outcome = json.at("outcome"),
           .detail = json.at("detail"),
           .timing = {json.at("microseconds"), json.at("jitter")},
           .modelledMicroseconds = json.at("modelled_microseconds"),
           .reward = json.at("reward"),
           .seconds = json.at("seconds"),
           .finished = json.at("finished")};
}

void to_json(Json &json, const Record &record) {
  json = printKey(record.name, record.key);
  json.update({{"family", record.family},
               {"sizes", record.sizes},
               {"config", record.config},
               {"microseconds", record.microseconds},
               {"untuned_microseconds", record.untunedMicroseconds},
               {"trials", record.trials},
               {"finished", record.finished}});
}

void from_json(const Json &json, Record &record) {
  record = {.key = parseKey(json),
            .name = json.value("name", ""),
            .family = json.value("family", ""),
            .sizes = json.value("sizes", std::vector<int64_t>()),
            .config = parseConfig(json),
            .microseconds = json.value("microseconds", 0.0),
            .untunedMicroseconds = json.value("untuned_microseconds", 0.0),
            .trials = json.value("trials", int64_t{0}),
            .finished = json.value("finished", int64_t{0})};
}

Json parseJson(std::string_view text) {
  if (Result<> checked = checkJsonLimits(text); !checked)
    throw std::runtime_error(checked.error());
  return Json::parse(text);
}

std::string printTrial(const Trial &trial) { return printJson(trial); }

Result<Trial> parseTrial(std::string_view line) try {
  return parseJson(line).get<Trial>();
} catch (const std::exception &error) {
  return fail("cannot read a trial: ", error.what());
}

Result<> writeConfigFile(const Path &path, std::span<const Record> records) {
  Json file = {{"format", kConfigFileFormat}, {"records", Json::array()}};
  for (Json record : records) {
    for (const char *bookkeeping : {"family", "finished"})
      record.erase(bookkeeping);
    file["records"].push_back(std::move(record));
  }
  StagedFiles files;
  RX_TRY(files.add(path, printJson(file, 2) + '\n'));
  return files.commit();
}

Result<std::vector<Record>> readConfigFile(const Path &path) try {
  Json file = parseJson(RX_TRY(mapFile(path)).view);
  if (int64_t format = file.at("format"); format != kConfigFileFormat)
    return fail("'", path.string(), "' has format ", format, ", and this rocm-graph reads format ",
                kConfigFileFormat, "; use the release that wrote it");
  return file.at("records").get<std::vector<Record>>();
} catch (const std::exception &error) {
  return fail("'", path.string(), "' is not a config file: ", error.what(),
              "; `rocm-graph tune -o` writes one");
}

} // namespace rx
