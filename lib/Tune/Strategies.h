#pragma once

#include "rx/Tune/Strategy.h"

namespace rx {

size_t chooseByBayes(const History &history, std::mt19937_64 &generator);
size_t chooseByUcb(const History &history, std::mt19937_64 &generator);
size_t chooseByBreeding(const History &history, std::mt19937_64 &generator);

} // namespace rx
