#include "rx/Tune/Database.h"

#include "Json.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <sqlite3.h>

#include <cmath>

namespace rx {
namespace {

/// "rxtn"
constexpr int kApplicationId = 0x7278746e;
constexpr int kFormatVersion = 1;
constexpr int kBusyMilliseconds = 60'000;

constexpr const char *kSchema = R"(
  CREATE TABLE trials (
    name TEXT, site TEXT, target TEXT, device TEXT, compiler TEXT, model TEXT, strategy TEXT,
    config TEXT, outcome TEXT, detail TEXT, microseconds REAL, jitter REAL,
    modelled_microseconds REAL, reward REAL, seconds REAL, finished INTEGER,
    UNIQUE (site, target, device, compiler, finished, config));
  CREATE TABLE records (
    name TEXT, site TEXT, target TEXT, device TEXT, compiler TEXT, family TEXT, sizes TEXT,
    config TEXT, microseconds REAL, untuned_microseconds REAL, trials INTEGER, finished INTEGER,
    PRIMARY KEY (site, target, compiler, device));
  CREATE INDEX families ON records (family, target);)";

const std::string kHasKey = " WHERE site = ? AND target = ? AND device = ? AND compiler = ?";

/// `verb` is the statement up to the table's name. Returns whether a row was written.
bool insert(SQLite::Database &database, const std::string &verb, const Json &row) {
  auto name = [](const auto &column) { return column.key(); };
  auto mark = [](const auto &) { return '?'; };
  SQLite::Statement statement(database, toText(verb, " (", listOf(row.items(), name), ") VALUES (",
                                               listOf(row, mark), ")"));
  for (int index = 1; const Json &value : row)
    if (value.is_number_integer())
      statement.bind(index++, value.get<int64_t>());
    else if (value.is_number())
      statement.bind(index++, value.get<double>());
    else
      statement.bind(index++, value.is_string() ? value.get<std::string>() : printJson(value));
  return statement.exec() > 0;
}

template <class Row>
void forEachRow(SQLite::Database &database, const std::string &query,
                std::initializer_list<std::string> arguments,
                const std::function<void(const Row &)> &visit) {
  SQLite::Statement statement(database, query);
  for (int index = 1; const std::string &argument : arguments)
    statement.bind(index++, argument);
  while (statement.executeStep()) {
    Json row;
    for (int index = 0; index < statement.getColumnCount(); ++index) {
      SQLite::Column column = statement.getColumn(index);
      std::string name = column.getName();
      if (column.isInteger())
        row[name] = column.getInt64();
      else if (column.isFloat()) // It may be converted to an integer.
        row[name] = std::clamp(column.getDouble(), -0x1p62, 0x1p62);
      else if (name == "config" || name == "sizes")
        row[name] = parseJson(column.getString());
      else
        row[name] = column.getString();
    }
    visit(row.get<Row>());
  }
}

template <class Row>
std::vector<Row> select(SQLite::Database &database, const std::string &query,
                        std::initializer_list<std::string> arguments = {}) {
  std::vector<Row> rows;
  forEachRow<Row>(database, query, arguments, [&](const Row &row) { rows.push_back(row); });
  return rows;
}

/// Whether the file has our tables. It has none at all if it does not.
bool checkFormat(SQLite::Database &database) {
  // One statement, so that another process cannot create the tables between two.
  SQLite::Statement header(database, "SELECT *, (SELECT count(*) FROM sqlite_schema) "
                                     "FROM pragma_application_id, pragma_user_version");
  header.executeStep();
  int application = header.getColumn(0), version = header.getColumn(1);
  if (application == 0 && header.getColumn(2).getInt() == 0)
    return false;
  if (application != kApplicationId)
    throw std::runtime_error("it belongs to another program");
  if (version != kFormatVersion)
    throw std::runtime_error(
        toText("it has format ", version, ", and this rocm-graph reads format ", kFormatVersion));
  return true;
}

/// Takes the lock at once: two deferred transactions that both go on to write would deadlock.
SQLite::Transaction beginWriting(SQLite::Database &database) {
  return SQLite::Transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
}

} // namespace

template <class Action>
auto TuningDatabase::attempt(Action action) -> Result<decltype(action())> try {
  if constexpr (std::is_void_v<decltype(action())>)
    return action(), Result<>();
  else
    return action();
} catch (const std::exception &error) {
  return fail("cannot use the tuning database '", path.string(), "': ", error.what());
}

Result<TuningDatabase> TuningDatabase::open(const Path &path, Access access) {
  TuningDatabase database;
  database.path = path;
  // SQLite gives some relative names, such as ":memory:", another meaning.
  Path file = std::filesystem::absolute(path);
  if (access == Access::Write)
    RX_TRY(createFolder(file.parent_path()));
  else if (std::error_code ignored; !std::filesystem::exists(file, ignored))
    return fail("there is no tuning database '", path.string(), "'; check the path, or tune first");
  RX_TRY(database.attempt([&] {
    // Even a reader may have to undo what a killed writer left. SQLite opens a protected file for
    // reading alone.
    int flags = SQLite::OPEN_READWRITE | (access == Access::Write ? SQLite::OPEN_CREATE : 0);
    auto &connection = database.connection;
    connection = std::make_shared<SQLite::Database>(file.string(), flags, kBusyMilliseconds);
    // Ours has neither, and another's might never end.
    for (int feature : {SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER})
      sqlite3_db_config(connection->getHandle(), feature, 0, nullptr);
    if (checkFormat(*connection))
      return;
    if (access == Access::Read)
      connection = std::make_shared<SQLite::Database>(":memory:", flags);
    SQLite::Transaction transaction = beginWriting(*connection);
    if (!checkFormat(*connection))
      connection->exec(toText(kSchema, "PRAGMA application_id = ", kApplicationId,
                              "; PRAGMA user_version = ", kFormatVersion));
    transaction.commit();
  }));
  return database;
}

Result<> TuningDatabase::add(const Trial &trial) {
  return attempt([&] { insert(*connection, "INSERT OR IGNORE INTO trials", trial); });
}

Result<std::vector<Trial>> TuningDatabase::trialsOf(const TuningKey &key) {
  return attempt([&] {
    return select<Trial>(*connection, "SELECT * FROM trials" + kHasKey + " ORDER BY finished",
                         {key.site, key.target, key.device, key.compiler});
  });
}

Result<> TuningDatabase::forEachTrial(const std::function<void(const Trial &)> &visit) {
  // A slow visitor, such as a pager, must not keep writers out.
  constexpr size_t kPage = 1000;
  return attempt([&] {
    std::vector<int64_t> rows;
    for (SQLite::Statement all(*connection, "SELECT rowid FROM trials ORDER BY rowid");
         all.executeStep();)
      rows.push_back(all.getColumn(0));
    for (size_t first = 0; first < rows.size(); first += kPage)
      for (const Trial &trial :
           select<Trial>(*connection,
                         toText("SELECT * FROM trials WHERE rowid BETWEEN ", rows[first], " AND ",
                                rows[std::min(first + kPage, rows.size()) - 1], " ORDER BY rowid")))
        visit(trial);
  });
}

Result<> TuningDatabase::put(const Record &record) {
  return attempt([&] { insert(*connection, "INSERT OR REPLACE INTO records", record); });
}

Result<std::optional<Record>> TuningDatabase::recordOf(const TuningKey &key) {
  for (Record &record : RX_TRY(recordsOf(key.site, key.target, key.compiler)))
    if (record.key.device == key.device)
      return std::move(record);
  return std::nullopt;
}

Result<std::vector<Record>> TuningDatabase::recordsOf(const std::string &site,
                                                      const std::string &target,
                                                      const std::string &compiler) {
  return attempt([&] {
    return select<Record>(
        *connection,
        "SELECT * FROM records WHERE site = ? AND target = ? AND compiler = ? "
        "AND config NOT IN (SELECT config FROM trials WHERE site = ?1 AND target = ?2 "
        "AND compiler = ?3 AND config != '{}' AND outcome IN ('wrong', 'crashed')) "
        "ORDER BY device = ?, finished DESC, device",
        {site, target, compiler, std::string(kModelledDevice)});
  });
}

Result<std::vector<Config>> TuningDatabase::nearestConfigs(const std::string &target,
                                                           const std::string &family,
                                                           std::span<const int64_t> sizes,
                                                           size_t count) {
  std::vector<Record> kin = RX_TRY(attempt([&] {
    return select<Record>(*connection,
                          "SELECT * FROM records WHERE family = ? AND target = ? AND "
                          "config != '{}' ORDER BY device = ?, finished DESC",
                          {family, target, std::string(kModelledDevice)});
  }));
  std::ranges::stable_sort(kin, {}, [&](const Record &record) {
    double distance = 0;
    for (size_t i = 0; i < std::min(sizes.size(), record.sizes.size()); ++i)
      distance += std::abs(std::log1p(sizes[i]) - std::log1p(record.sizes[i]));
    return distance;
  });
  std::vector<Config> configs;
  for (const Record &record : kin)
    if (configs.size() < count && !std::ranges::count(configs, record.config))
      configs.push_back(record.config);
  return configs;
}

Result<int64_t> TuningDatabase::merge(TuningDatabase &other) {
  // All is read before anything is locked, as `other` may be this file.
  std::vector<Trial> trials;
  RX_TRY(other.forEachTrial([&](const Trial &trial) { trials.push_back(trial); }));
  std::vector<Record> records = RX_TRY(
      other.attempt([&] { return select<Record>(*other.connection, "SELECT * FROM records"); }));
  return attempt([&] {
    SQLite::Transaction transaction = beginWriting(*connection);
    int64_t added = 0;
    for (const Trial &trial : trials)
      added += insert(*connection, "INSERT OR IGNORE INTO trials", trial);
    for (const Record &record : records) {
      const auto &[site, target, device, compiler] = record.key;
      std::vector<Record> ours = select<Record>(*connection, "SELECT * FROM records" + kHasKey,
                                                {site, target, device, compiler});
      if (ours.empty() ||
          std::tie(ours[0].trials, ours[0].finished) < std::tie(record.trials, record.finished))
        insert(*connection, "INSERT OR REPLACE INTO records", record);
    }
    transaction.commit();
    return added;
  });
}

} // namespace rx
