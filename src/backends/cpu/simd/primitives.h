// Picks the primitives of the instruction set that is being compiled.
#pragma once

#if defined(__AVX512F__)
#include "backends/cpu/simd/avx512.h"
#elif defined(__AVX2__)
#include "backends/cpu/simd/avx2.h"
#else
#include "backends/cpu/simd/portable.h"
#endif
