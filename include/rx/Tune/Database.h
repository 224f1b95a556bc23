#pragma once

#include "rx/Support/Files.h"
#include "rx/Tune/Trial.h"

#include <optional>

namespace SQLite {
class Database;
}

namespace rx {

/// Trials and records in an SQLite file. Each change is a transaction of its own, so processes may
/// share the file, or be killed at any moment.
class TuningDatabase {
public:
  enum class Access : uint8_t { Read, Write };

  /// `Write` creates the file and its folder. Refuses any other kind of file, and leaves it alone.
  static Result<TuningDatabase> open(const Path &path, Access access);

  Result<> add(const Trial &trial);
  /// Oldest first.
  Result<std::vector<Trial>> trialsOf(const TuningKey &key);
  Result<> forEachTrial(const std::function<void(const Trial &)> &visit);

  /// Takes the place of the record with the same key.
  Result<> put(const Record &record);
  Result<std::optional<Record>> recordOf(const TuningKey &key);
  /// For any device: measured ones before modelled ones, then the newest first. None whose
  /// config has ever been wrong or crashed.
  Result<std::vector<Record>> recordsOf(const std::string &site, const std::string &target,
                                        const std::string &compiler);
  /// The configs that won at the nearest sizes in a family, on any device of `target`.
  Result<std::vector<Config>> nearestConfigs(const std::string &target, const std::string &family,
                                             std::span<const int64_t> sizes, size_t count);

  /// Adds the trials that this one lacks, and returns how many. Of two records with one key, that
  /// chosen from more trials stays.
  Result<int64_t> merge(TuningDatabase &other);

private:
  /// Turns what `action` throws into an error that names the file.
  template <class Action>
  auto attempt(Action action) -> Result<decltype(action())>;

  Path path;
  std::shared_ptr<SQLite::Database> connection;
};

} // namespace rx
