// What nearly every file includes from the standard library.
#pragma once

#include <tl/expected.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <variant>
#include <vector>
