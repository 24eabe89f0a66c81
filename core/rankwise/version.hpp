// Compatibility is of source: a program that built with one release builds with every later one.
// There is no stable ABI, so compile against the headers of the very release that you link.
#pragma once

/// The first number of the release, as 0 in 0.2.1.
#define RANKWISE_VERSION_MAJOR 0
/// The second number of the release, as 2 in 0.2.1.
#define RANKWISE_VERSION_MINOR 2
/// The third number of the release, as 1 in 0.2.1.
#define RANKWISE_VERSION_PATCH 0

/// One number to compare, as in `#if RANKWISE_VERSION >= 200` for 0.2.0.
#define RANKWISE_VERSION \
  ((RANKWISE_VERSION_MAJOR * 10000) + (RANKWISE_VERSION_MINOR * 100) + RANKWISE_VERSION_PATCH)
