#pragma once

#include "rx/Profile/Profile.h"

#include <deque>
#include <unordered_map>

namespace rx::profile {

/// Numbers strings from 0, and keeps each once.
class Names {
public:
  uint32_t intern(std::string_view name);
  const std::string &operator[](uint32_t index) const { return names[index]; }

private:
  std::deque<std::string> names;
  std::unordered_map<std::string_view, uint32_t> indices;
};

/// The GPU's events, in any order, from which a reader makes its profile.
struct Timeline {
  static constexpr uint32_t kNone = UINT32_MAX;

  /// A trace can have ten million of these.
  struct Event {
    double start, microseconds;
    uint32_t name;
    uint16_t stream;
    bool isTransfer;
    /// The operator's site in `profile`, and which call of any operator this was.
    uint32_t site = kNone, call = kNone;
  };

  /// Fails for a time that is negative or absurd.
  Result<> add(std::string_view name, bool isTransfer, double start, double microseconds,
               uint16_t stream = 0);
  Result<> addNanoseconds(std::string_view name, bool isTransfer, int64_t start, int64_t end);

  /// Fails if there is no kernel.
  Result<Profile> finish();

  /// A reader fills in the source, the devices and the sites of operators.
  Profile profile;
  std::deque<Event> events;
  Names names;
};

} // namespace rx::profile
