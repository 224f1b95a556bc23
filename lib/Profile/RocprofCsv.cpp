// rocprofv3's kernel_trace.csv. The columns, their order and their case differ between versions.
#include "Readers.h"
#include "Words.h"
#include "rx/Support/Limits.h"

#include <charconv>
#include <limits>

#define CSV_IO_NO_THREAD
#include <libfccp/csv.h>

namespace rx::profile {
namespace {

constexpr std::string_view kNameColumn = "kernel_name";

static_assert(kMaxTraceItemBytes == 1 << 24, "the longest line that `io::LineReader` takes");

using Row = std::span<const std::string_view>;

/// A file's bytes as `io::LineReader` needs them: every line, the last too, ends in a line feed.
class LineSource : public io::ByteSourceBase {
public:
  explicit LineSource(InputFile &file) : file(file), rest(file.window()) {}

  int read(char *buffer, int size) override {
    char *next = buffer, *end = buffer + size;
    while (next != end && !rest.empty()) {
      size_t count = std::min<size_t>(end - next, rest.size());
      // A zero would end its row unseen. In its place, '?' is no digit and no delimiter.
      next = std::transform(rest.begin(), rest.begin() + count, next,
                            [](char c) { return c == '\r' ? '\n' : (c == 0 ? '?' : c); });
      rest.remove_prefix(count);
      if (rest.empty() && !isLastWindow) {
        // The table limits its own rows.
        file.endItem();
        file.nextWindow();
        isLastWindow = file.window().empty();
        rest = isLastWindow ? "\n" : file.window();
      }
    }
    return static_cast<int>(next - buffer);
  }

private:
  InputFile &file;
  std::string_view rest;
  bool isLastWindow = false;
};

/// Cuts `row`, whose quotes are paired, in place. False if one of them is out of place.
template <char Delimiter>
bool splitRow(char *row, std::vector<std::string_view> &cells) {
  using Quoting = io::double_quote_escape<Delimiter, '"'>;
  using Spaces = io::trim_chars<' '>;
  cells.clear();
  for (bool isLast = false; !isLast;) {
    char *begin = row, *end = row + (Quoting::find_next_column_end(row) - row);
    isLast = *end == 0;
    row = end + 1;
    Spaces::trim(begin, end);
    if (*begin == '"' ? end[-1] != '"' : std::find(begin, end, '"') != end)
      return false;
    Quoting::unescape(begin, end);
    Spaces::trim(begin, end);
    cells.emplace_back(begin, end);
  }
  return true;
}

class KernelTable {
public:
  explicit KernelTable(Timeline &timeline) : timeline(timeline) {}

  Result<> read(io::LineReader &lines, char delimiter) try {
    auto split = delimiter == ';'    ? splitRow<';'>
                 : delimiter == '\t' ? splitRow<'\t'>
                 : delimiter == '|'  ? splitRow<'|'>
                                     : splitRow<','>;
    std::string row;
    std::vector<std::string_view> cells;
    bool isInQuotes = false;
    while (const char *next = lines.next_line()) {
      std::string_view line = next;
      if (line.empty())
        continue;
      row += line;
      if (row.size() > kMaxTraceItemBytes)
        return tooLong();
      isInQuotes ^= std::ranges::count(line, '"') % 2 != 0;
      if (isInQuotes) {
        row += '\n';
        continue;
      }
      ++rowCount;
      if (!split(row.data(), cells))
        return fail("row ", rowCount, " has a quote out of place");
      RX_TRY(readRow(cells));
      row.clear();
    }
    if (isInQuotes)
      return fail("it is cut short: row ", rowCount + 1, " ends inside quotes");
    return {};
  } catch (const io::error::line_length_limit_exceeded &) {
    return tooLong();
  }

private:
  Result<> tooLong() const {
    return fail("row ", rowCount + 1, " is past the limit of ", kMaxTraceItemBytes >> 20,
                " MiB, or has a quote out of place");
  }

  Result<> readRow(Row row) {
    if (std::ranges::all_of(row, &std::string_view::empty))
      return {};
    if (width == 0)
      return readHeader(row);
    // Files that were joined repeat the header.
    if (std::ranges::any_of(row, [&](std::string_view cell) { return cell == nameHeading; }))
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

  Result<int64_t> timestampOf(std::string_view cell) const {
    int64_t value = 0;
    auto [stop, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    if (error != std::errc() || stop != cell.data() + cell.size())
      return fail("row ", rowCount, " has '", cell.substr(0, 40), "' for a timestamp, which must ",
                  "be whole nanoseconds; a spreadsheet rounds them, so give rocprofv3's own file");
    return value;
  }

  Timeline &timeline;
  size_t rowCount = 0;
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
  io::LineReader lines("", std::make_unique<LineSource>(file));
  return KernelTable(timeline).read(lines, delimiter);
}

} // namespace rx::profile
