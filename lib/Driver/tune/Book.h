#pragma once

#include "Sites.h"
#include "rx/Driver/Commands.h"
#include "rx/Runtime/Package.h"
#include "rx/Tune/Database.h"

namespace rx {

/// The release, and a digest of the skeletons. Timings from another say little about this one.
std::string compilerVersion();

/// The file that `--db` names. Empty for "none", or if the user has no cache folder.
Path databasePath(const Path &option);

/// The tuning records that a compile may use.
class Book {
public:
  /// A database that the options name must exist; the user's own need not.
  static Result<Book> open(const ModelOptions &options);

  bool isEmpty() const { return !database && configured.empty() && !randomSeed; }

  /// Gives each site's ops the config of its record, and adds that to `used`.
  Result<> apply(ArrayRef<Site> sites, const PipelineOptions &options);

  /// Counts what `other`, which was opened alike, has used.
  void absorb(const Book &other);

  /// Fails if the config file has records, and none was used.
  Result<> checkConfigWasUsed() const;

  /// Including those that keep the untuned choice.
  std::vector<Record> used;

private:
  Result<std::optional<Record>> findStored(const TuningKey &key);

  std::optional<TuningDatabase> database;
  Path configFile;
  /// If there is one, it picks each site's config, and no record counts.
  std::optional<uint64_t> randomSeed;
  /// By site and target.
  std::map<std::pair<std::string, std::string>, Record> configured;
  bool hasUsedConfig = false;
};

/// An empty config changes nothing.
void configure(const Site &site, const Config &config);

TunedChoice choiceOf(const Record &record);

} // namespace rx
