#include "JsonStream.h"

#include "rx/Support/Limits.h"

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
  Router(InputFile &file, std::span<const JsonRoute> routes) : file(file), routes(routes) {}

  bool Null() { return write(Other, ""); }
  bool Bool(bool) { return Null(); }
  bool Int(int value) { return Int64(value); }
  bool Uint(unsigned value) {
    if (reading)
      JsonValue::writeHead(tape, Small, value);
    else
      file.endItem();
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
    // No route has a longer key.
    constexpr SizeType kMostKeyBytes = 64;
    path.append(".").append(text, std::min(size, kMostKeyBytes));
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
      file.endItem();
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
    } else {
      file.endItem();
    }
    return true;
  }

  bool writeNumber(JsonValue::Kind kind, auto value) {
    return write(kind, {reinterpret_cast<const char *>(&value), sizeof value});
  }

  bool open(JsonValue::Kind kind) {
    if (starts.size() == kMaxJsonNesting)
      outcome = fail("it is nested past the limit of ", kMaxJsonNesting, " levels");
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
    uint32_t size = tape.size() - start - JsonValue::kHeadBytes;
    std::memcpy(&tape[start + 1], &size, sizeof size);
    return start;
  }

  InputFile &file;
  std::span<const JsonRoute> routes;
  const JsonRoute *reading = nullptr;
  std::string path, tape;
  /// Where each enclosing object or list starts: on the tape if it is being read, else in the path.
  std::vector<size_t> starts;
};

} // namespace

Result<> streamJson(InputFile &file, std::span<const JsonRoute> routes) {
  Router router(file, routes);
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
