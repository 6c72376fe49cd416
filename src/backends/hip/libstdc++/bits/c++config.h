// From release 14, libstdc++'s assertions call a host function even when they are off, and clang before 21
// then refuses std::array and std::clamp in device code. This folder comes first in the search, and removes
// them.
#pragma GCC system_header

#include_next <bits/c++config.h>

#undef __glibcxx_assert
#define __glibcxx_assert(condition)
