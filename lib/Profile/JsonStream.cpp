#include "JsonStream.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>

namespace rx::profile {
namespace {

using rapidjson::SizeType;
using enum JsonValue::Kind;

/// Follows the path of a parse, and puts each object that a route reads on a tape.
class Router {
public:
  explicit Router(std::span<const JsonRoute> routes) : routes(routes) {}

  bool Null() { return write(Other, ""); }
  bool Bool(bool) { return Null(); }
  bool Int(int value) { return Int64(value); }
  bool Uint(unsigned value) {
    if (reading)
      JsonValue::writeHead(tape, Small, value);
    return true;
  }
  bool Int64(int64_t value) { return writeNumber(Integer, value); }
  bool Uint64(uint64_t value) {
    return value > INT64_MAX ? Double(static_cast<double>(value)) : writeNumber(Integer, value);
  }
  bool Double(double value) { return writeNumber(Real, value); }
  bool RawNumber(const char *, SizeType, bool) { return false; }
  bool String(const char *text, SizeType size, bool) { return write(Text, {text, size}); }

  bool Key(const char *text, SizeType size, bool) {
    if (reading)
      return write(Text, {text, size});
    path.resize(starts.back());
    path.append(".").append(text, size);
    return true;
  }

  bool StartObject() {
    if (const JsonRoute *route = reading ? nullptr : routeHere(); route && route->read)
      reading = route;
    return open(Object);
  }

  bool EndObject(SizeType) {
    if (size_t start = close(); !reading) {
      if (const JsonRoute *route = routeHere())
        outcome = route->leave();
    } else if (start == 0 && outcome) {
      outcome = std::exchange(reading, nullptr)->read(JsonValue(tape.data()));
      tape.clear();
    }
    return outcome.has_value();
  }

  bool StartArray() {
    bool isOpen = open(List);
    if (!reading)
      path += "[]";
    return isOpen;
  }

  bool EndArray(SizeType) {
    close();
    return outcome.has_value();
  }

  Result<> outcome;

private:
  const JsonRoute *routeHere() const {
    auto route = std::ranges::find(routes, path, &JsonRoute::path);
    return route == routes.end() ? nullptr : &*route;
  }

  bool write(JsonValue::Kind kind, std::string_view payload) {
    if (reading) {
      JsonValue::writeHead(tape, kind, payload.size());
      tape += payload;
    }
    return true;
  }

  bool writeNumber(JsonValue::Kind kind, auto value) {
    return write(kind, {reinterpret_cast<const char *>(&value), sizeof value});
  }

  bool open(JsonValue::Kind kind) {
    constexpr size_t kMostNesting = 100;
    if (starts.size() == kMostNesting)
      outcome = fail("it nests more than ", kMostNesting, " deep, which no trace does");
    starts.push_back((reading ? tape : path).size());
    return write(kind, "") && outcome.has_value();
  }

  /// Returns where it started.
  size_t close() {
    size_t start = starts.back();
    starts.pop_back();
    if (!reading) {
      path.resize(start);
      return start;
    }
    if (tape.size() > UINT32_MAX)
      outcome = fail("one of its events is over 4 GB");
    uint32_t size = tape.size() - start - JsonValue::kHeadBytes;
    std::memcpy(&tape[start + 1], &size, sizeof size);
    return start;
  }

  std::span<const JsonRoute> routes;
  const JsonRoute *reading = nullptr;
  std::string path, tape;
  /// Where each enclosing object or list starts: on the tape if it is being read, else in the path.
  std::vector<size_t> starts;
};

} // namespace

Result<> streamJson(InputFile &file, std::span<const JsonRoute> routes) {
  Router router(routes);
  // Python writes NaN, and Kineto writes names that are not UTF-8, so neither is refused.
  rapidjson::ParseResult parsed =
      rapidjson::Reader().Parse<rapidjson::kParseNanAndInfFlag>(file, router);
  RX_TRY(router.outcome);
  if (parsed.IsError() && file.window().empty())
    return fail("it is cut short: the JSON breaks off after ", file.Tell(),
                " bytes; let the profiler finish writing, or copy it again");
  if (parsed.IsError())
    return fail("it is not valid JSON at byte ", parsed.Offset(), ": ",
                rapidjson::GetParseError_En(parsed.Code()));
  return {};
}

} // namespace rx::profile
