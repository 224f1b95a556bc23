// rocprofv3's kernel_trace.csv. The columns, their order and their case differ between versions.
#include "Readers.h"
#include "Words.h"

#include <csv.h>

#include <charconv>

namespace rx::profile {
namespace {

constexpr std::string_view kNameColumn = "kernel_name";

class KernelTable {
public:
  explicit KernelTable(Timeline &timeline) : timeline(timeline) {}

  static void onField(void *text, size_t size, void *self) {
    auto &table = *static_cast<KernelTable *>(self);
    if (table.filled == table.cells.size())
      table.cells.emplace_back();
    std::string_view cell(static_cast<const char *>(text), size);
    cell = cell.substr(0, cell.find_last_not_of(' ') + 1);
    table.cells[table.filled++] = cell.substr(std::min(cell.find_first_not_of(' '), cell.size()));
  }

  static void onRow(int, void *self) {
    auto &table = *static_cast<KernelTable *>(self);
    ++table.rowCount;
    if (table.outcome)
      table.outcome = table.readRow({table.cells.data(), table.filled});
    table.filled = 0;
  }

  Result<> outcome;
  size_t rowCount = 0;

private:
  using Row = std::span<const std::string>;

  Result<> readRow(Row row) {
    if (std::ranges::all_of(row, &std::string::empty))
      return {};
    if (width == 0)
      return readHeader(row);
    // Files that were joined repeat the header.
    if (std::ranges::any_of(row, [&](const std::string &cell) { return cell == nameHeading; }))
      return readHeader(row);
    if (row.size() < width)
      return fail("it is cut short, or damaged: row ", rowCount, " has ", row.size(), " of ", width,
                  " columns");
    // Such as a spreadsheet's row of totals.
    if (kind < width && lowercase(row[kind]) != "kernel_dispatch")
      return {};
    return timeline.addNanoseconds(row[name], false, RX_TRY(timestampOf(row[start])),
                                   RX_TRY(timestampOf(row[end])));
  }

  /// Skips a row that is none, such as a title.
  Result<> readHeader(Row row) {
    auto column = [&](std::string_view heading) -> size_t {
      return std::ranges::find(row, heading, lowercase) - row.begin();
    };
    if (column(kNameColumn) == row.size())
      return {};
    kind = column("kind");
    name = column(kNameColumn);
    start = column("start_timestamp");
    end = column("end_timestamp");
    if (column("counter_name") != row.size() || std::max(start, end) == row.size())
      return fail("it is not the table of each kernel's Start_Timestamp and End_Timestamp; give "
                  "the kernel_trace.csv of rocprofv3 --kernel-trace");
    nameHeading = row[name];
    for (width = row.size(); row[width - 1].empty();)
      --width;
    return {};
  }

  Result<int64_t> timestampOf(const std::string &cell) const {
    int64_t value = 0;
    auto [stop, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    if (error != std::errc() || stop != cell.data() + cell.size())
      return fail("row ", rowCount, " has '", cell.substr(0, 40), "' for a timestamp, which must ",
                  "be whole nanoseconds; a spreadsheet rounds them, so give rocprofv3's own file");
    return value;
  }

  Timeline &timeline;
  /// The first `filled` are the row at hand. The strings are kept for their memory.
  std::vector<std::string> cells;
  size_t filled = 0;
  size_t width = 0, kind = 0, name = 0, start = 0, end = 0;
  std::string nameHeading;
};

} // namespace

std::optional<char> delimiterOfKernelTable(std::string_view head) {
  size_t heading = lowercase(head).find(kNameColumn);
  if (heading == std::string::npos)
    return std::nullopt;
  constexpr std::string_view kDelimiters = ",;\t|";
  size_t after = head.find_first_not_of("\" ", heading + kNameColumn.size());
  if (after != std::string::npos && kDelimiters.find(head[after]) != std::string::npos)
    return head[after];
  size_t before = head.find_last_of(kDelimiters, heading);
  return before == std::string::npos ? ',' : head[before];
}

Result<> readRocprofCsv(InputFile &file, char delimiter, Timeline &timeline) {
  timeline.profile.source = Source::Rocprof;
  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  std::unique_ptr<csv_parser, void (*)(csv_parser *)> release(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  csv_set_space_func(&parser, [](unsigned char c) -> int { return c == ' '; });
  // It grows a field by this much at a time.
  csv_set_blk_size(&parser, 1 << 20);

  KernelTable table(timeline);
  for (; table.outcome && !file.window().empty(); file.nextWindow()) {
    std::string_view text = file.window();
    if (csv_parse(&parser, text.data(), text.size(), table.onField, table.onRow, &table) !=
        text.size())
      return fail("row ", table.rowCount + 1, " has a quote out of place");
  }
  RX_TRY(table.outcome);
  if (csv_fini(&parser, table.onField, table.onRow, &table) != 0)
    return fail("it is cut short: row ", table.rowCount + 1, " ends inside quotes");
  return table.outcome;
}

} // namespace rx::profile
