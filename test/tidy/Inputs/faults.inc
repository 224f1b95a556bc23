#include <string>
#include <vector>

void scale(int count, double factor);

template <class T>
bool isSet(T flag) {
  return flag ? true : false;
}

namespace std {
inline int *nowhere() { return 0; }
} // namespace std

size_t faults(std::vector<std::string> names) {
  scale(1.5, 2);
  auto later = [&] { return names.size() == 0; };
  std::vector<std::string> taken = std::move(names);
  return names.size() + later() + isSet(true);
}
