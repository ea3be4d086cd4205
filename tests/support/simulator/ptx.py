"""Makes the host compile the branches of the scalar maths that are written for a GPU.

Their inline assembly becomes C++ that does what PTX specifies, and no more: a conversion to or from
float16 turns every NaN into the same positive one, and `abs.f64` leaves a NaN as it is.
"""

import re

_INSTRUCTIONS = """
#ifndef SIMULATED_ARCH
#define SIMULATED_ARCH
namespace ptx {
inline float cvt_f32_f16(unsigned short h) {
  const unsigned exponent = h >> 10 & 31, fraction = h & 1023;
  if (exponent == 31 && fraction) return __builtin_bit_cast(float, 0x7fffffff);
  const unsigned normal = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
  const float size = exponent ? __builtin_bit_cast(float, normal) : fraction * 0x1p-24f;
  return h >> 15 ? -size : size;
}
inline unsigned short cvt_rn_f16_f32(float x) {
  if (x != x) return 0x7fff;
  const unsigned bits = __builtin_bit_cast(unsigned, x), sign = bits >> 31 << 15;
  const float size = __builtin_fabsf(x);
  if (size >= 65520) return sign | 0x7c00;
  const int exponent = size < 0x1p-14f ? -14 : int(bits >> 23 & 255) - 127;
  const int units = __builtin_rintf(__builtin_ldexpf(size, 10 - exponent));
  return sign | (((exponent + 14) << 10) + units);
}
#define BITWISE(name, Real, Word, op)                                       \\
  inline Real name(Real a, Word mask) {                                     \\
    return __builtin_bit_cast(Real, __builtin_bit_cast(Word, a) op mask);   \\
  }
BITWISE(and_b32, float, unsigned, &)
BITWISE(xor_b32, float, unsigned, ^)
BITWISE(and_b64, double, unsigned long long, &)
BITWISE(xor_b64, double, unsigned long long, ^)
#undef BITWISE
inline float abs(float a) { return a != a ? __builtin_bit_cast(float, 0x7fffffff) : fabs(a); }
inline double abs(double a) { return a != a ? a : fabs(a); }
}
#endif
#line 1
"""
# One instruction, with one output, one input and perhaps a constant.
_ASSEMBLY = re.compile(r'asm\("([\w.]+) %0, %1(, \w+)?;" : "=\w"\((\w+)\) : "\w"\((.+)\)\);')


def _as_call(found):
    instruction, constant, output, operand = found.groups("")
    return f"{output} = ptx::{instruction.replace('.', '_')}({operand}{constant});"


def for_host(header):
    header = _ASSEMBLY.sub(_as_call, header).replace("__CUDA_ARCH__", "SIMULATED_ARCH")
    return _INSTRUCTIONS + re.sub(r"\bfabs\(", "ptx::abs(", header)
