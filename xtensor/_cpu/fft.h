// Discrete Fourier transforms of any length.
#pragma once

#include "_core/layout.h"

namespace xt::cpu {

struct Fourier {
  int64_t n;  // points, to which the input is cut or padded with zeros
  bool inverse;
  // Whether the spectrum has only its n / 2 + 1 terms of frequencies that are not negative. The
  // signal is then real.
  bool halved;
  double scale;
};

// Along the last axis, in one precision. A signal that is the input may be real in any case. `out`
// is not empty, and is either `x` itself or apart from it.
void fft(const Tensor& out, const Tensor& x, const Fourier& how);

// Frees the tables that are kept for the lengths last used.
void forget_fft_plans();

}  // namespace xt::cpu
