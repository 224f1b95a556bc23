#include "Book.h"

#include "../Cache.h"
#include "rx/Emit/EmitHip.h"
#include "rx/Passes/Spaces.h"
#include "rx/Runtime/Device.h"
#include "rx/Tune/Formats.h"

#include "llvm/Support/xxhash.h"

namespace rx {

std::string compilerVersion() {
  static const std::string kVersion = toText(RX_VERSION "+", std::hex, skeletonsChecksum());
  return kVersion;
}

Path databasePath(const Path &option) {
  if (option.empty())
    return cacheFolder().map([](const Path &folder) { return folder / "tuning.db"; }).value_or("");
  return option == "none" ? Path() : option;
}

Result<Book> Book::open(const ModelOptions &options) {
  Book book;
  Path path = databasePath(options.database);
  if (std::error_code ignored;
      !path.empty() && (!options.database.empty() || std::filesystem::exists(path, ignored)))
    book.database = RX_TRY(TuningDatabase::open(path, TuningDatabase::Access::Read));
  book.randomSeed = options.randomSchedules;
  book.configFile = options.configFile;
  if (!book.configFile.empty())
    for (const Record &record : RX_TRY(readConfigFile(book.configFile)))
      if (!book.configured.try_emplace({record.key.site, record.key.target}, record).second)
        return fail("'", book.configFile.string(), "' has two records of site ", record.key.site,
                    " for ", record.key.target, "; remove one");
  return book;
}

Result<std::optional<Record>> Book::findStored(const TuningKey &key) {
  if (!database)
    return std::nullopt;
  std::vector<Record> records =
      RX_TRY(database->recordsOf(key.site, key.target, compilerVersion()));
  if (records.empty())
    return std::nullopt;
  // Opening a GPU is slow, so only a choice between two measured records is put to it.
  if (records.size() > 1 && !records[1].key.isModelled()) {
    static const std::string kPresent =
        openGpu().map([](const auto &gpu) { return gpu->description(); }).value_or("");
    for (const Record &record : records)
      if (record.key.device == kPresent)
        return record;
  }
  return records.front();
}

Result<> Book::apply(ArrayRef<Site> sites, const PipelineOptions &options) {
  for (const Site &site : sites) {
    const TuningKey &key = site.record.key;
    if (randomSeed) {
      if (std::vector<Candidate> space = spaceOf(site, options); !space.empty())
        configure(site,
                  space[llvm::xxh3_64bits(toText(*randomSeed, key.site)) % space.size()].config);
      continue;
    }
    std::optional<Record> record;
    // The passes refuse a config that is not in the space. A stored one is merely out of date.
    if (auto found = configured.find({key.site, key.target}); found != configured.end()) {
      record = found->second;
      hasUsedConfig = true;
    } else if ((record = RX_TRY(findStored(key))) && !record->config.empty() &&
               !std::ranges::count(spaceOf(site, options), record->config, &Candidate::config)) {
      continue;
    }
    if (!record)
      continue;
    record->name = site.record.name;
    configure(site, record->config);
    used.push_back(*record);
  }
  return {};
}

void Book::absorb(const Book &other) {
  hasUsedConfig |= other.hasUsedConfig;
  for (const Record &record : other.used)
    if (llvm::none_of(used, [&](const Record &own) {
          return own.key.site == record.key.site && own.key.target == record.key.target;
        }))
      used.push_back(record);
}

Result<> Book::checkConfigWasUsed() const {
  if (!configured.empty() && !hasUsedConfig)
    return fail("no record in '", configFile.string(),
                "' fits; give the model, target, --dim and --precision that it was tuned with");
  return {};
}

void configure(const Site &site, const Config &config) {
  if (!config.empty())
    for (Operation *op : site.ops)
      setConfig(op, config);
}

TunedChoice choiceOf(const Record &record) {
  return {record.key.site, record.name,         record.key.device,
          record.config,   record.microseconds, record.untunedMicroseconds};
}

} // namespace rx
