// Compatibility is of source: a program that built with one release builds with every later one.
// There is no stable ABI, so compile against the headers of the very release that you link.
#pragma once

#define RANKWISE_VERSION_MAJOR 0
#define RANKWISE_VERSION_MINOR 2
#define RANKWISE_VERSION_PATCH 0

/// One number to compare, as in `#if RANKWISE_VERSION >= 200` for 0.2.0.
#define RANKWISE_VERSION \
  ((RANKWISE_VERSION_MAJOR * 10000) + (RANKWISE_VERSION_MINOR * 100) + RANKWISE_VERSION_PATCH)
