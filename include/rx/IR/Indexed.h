#pragma once

#include "rx/IR/Ops.h"

#define GET_OP_CLASSES
#include "rx/IR/Indexed.h.inc"
