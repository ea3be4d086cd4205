// The incomplete gamma and beta functions and Student's distribution, in double precision.
//
// Each method gives one tail to full relative accuracy, and is used where the other is not small.
#pragma once

#include "_ops/gamma.h"
#include "_ops/normal.h"

namespace xt::ops {
namespace {

struct Tails {
  double lower, upper;
};
inline Tails from_lower(double p) { return {smaller(p, 1.0), larger(1 - p, 0.0)}; }
inline Tails mirrored(Tails tails) { return {tails.upper, tails.lower}; }
inline Tails from_upper(double q) { return mirrored(from_lower(q)); }

// x - a - a log(x / a). The caller knows `gap`, which is x - a, better than x would tell.
inline double deviance(double a, double x, double gap) {
  const double v = 0.5 * gap / (0.5 * a + 0.5 * x), square = v * v;
  if (fabs(v) > 0.33) return gap - a * log(x / a);
  // The logarithm is 2 atanh(v), whose first term cancels.
  constexpr double kTerms[] = {2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11, 2. / 13,
                               2. / 15, 2. / 17, 2. / 19, 2. / 21, 2. / 23, 2. / 25,
                               2. / 27, 2. / 29, 2. / 31, 2. / 33};
  return v * (gap - a * square * polynomial(square, kTerms));
}

// x**a exp(-x) / gamma(a)
XT_OUT_OF_LINE double gamma_weight(double a, double x, double gap) {
  if (a >= kAsymptotic) return exp(-deviance(a, x, gap) - stirling_rest(a)) * sqrt(a) / kRootTwoPi;
  if (x < 700) return pow(x, a) * exp(-x) * inverse_gamma(a);
  return exp(a * log(x) - x) * inverse_gamma(a);
}

// first + top(1) / (bottom(1) + top(2) / (bottom(2) + ...)), summed by Steed's method.
template <class Terms>
double continued_fraction(double first, Terms terms) {
  Fraction term = terms(1.0);
  double ratio = 1 / term.bottom, step = term.top * ratio, sum = first + step;
  for (double n = 2; fabs(step) > kNegligible * fabs(sum); ++n) {
    term = terms(n);
    const double carried = term.top * ratio;
    ratio = 1 / (term.bottom + carried);
    step *= -carried * ratio;
    sum += step;
  }
  return sum;
}

// Near the mean, series and fractions take ever more terms as the shapes grow. From this size on,
// and while the deviance is below this part of it, `uniform_tails` takes over.
constexpr double kLargeShape = 100, kNearMean = 1. / 32;

// Temme's uniform expansion, for the shapes a and a / r with r <= 1; r = 0 is the gamma function.
//
// Write the variable as its mean times 1 + u, and the deviance as size * eta**2 / 2, where the size
// is a (1 + r). Then the density in eta is a Gaussian times eta / u, which is expanded in powers of
// eta by u u' = eta (1 + u) (1 - r u), and integrated by parts.
XT_OUT_OF_LINE Tails uniform_tails(double a, double r, double deviance, bool above) {
  constexpr int kOrder = 16;
  double u[kOrder + 2] = {0, 1}, square[kOrder + 3] = {0, 0, 1}, terms[kOrder + 3] = {1};
  for (int m = 1; m <= kOrder; ++m) {
    square[m + 2] = ((1 - r) * u[m] - r * square[m]) * (2.0 / (m + 2));
    double known = 0;
    for (int i = 2; i <= m; ++i) known += u[i] * u[m + 2 - i];
    u[m + 1] = 0.5 * (square[m + 2] - known);
    for (int i = m; i > 0; --i) terms[m] -= u[i + 1] * terms[m - i];
  }
  const double inverse = 1 / a / (1 + r), eta = sqrt(2 * deviance * inverse) * (above ? 1 : -1);
  double sum = 0;
  for (int m = kOrder; m > 0; --m) {
    terms[m] += (m + 1) * inverse * terms[m + 2];
    sum = sum * eta + terms[m];
  }
  const double rest = sum / (1 + terms[2] * inverse) * sqrt(inverse) / kRootTwoPi;
  const double tail = exp(-deviance) * (0.5 * scaled_erfc(sqrt(deviance)) + (above ? rest : -rest));
  return above ? from_upper(tail) : from_lower(tail);
}

// Below this shape nearly all the mass is at zero, and the upper tail is small even near there.
constexpr double kSmallShape = 0.25;

// For a small shape, whose lower tail is exp(leading) / gamma(1 + a) times the power series
// 1 + a sum(term(n) / (a + n)), where term(n) = term(n - 1) (x - scaled_x / n).
inline Tails small_shape_tails(double a, double leading, double x, double scaled_x) {
  double term = 1, sum = 0;
  for (double n = 1; fabs(term) > kNegligible; ++n) {
    term *= x - scaled_x / n;
    sum += term / (a + n);
  }
  const double logarithm = leading + log1p(a * kInverseGamma(a)) + log1p(a * sum);
  return {exp(logarithm), -expm1(logarithm)};
}

XT_OUT_OF_LINE Tails gamma_tails(double a, double x) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || is_inf(a)))) return {kNaN, kNaN};
  if (a == 0 || is_inf(x)) return {1, 0};
  if (x == 0 || is_inf(a)) return {0, 1};
  if (a < kSmallShape && x < 1.5) return small_shape_tails(a, a * log(x), 0, x);
  const double gap = x - a;
  if (a >= kLargeShape) {
    const double distance = deviance(a, x, gap);
    if (distance < kNearMean * a) return uniform_tails(a, 0, distance, gap > 0);
  }
  const double weight = gamma_weight(a, x, gap);
  if (weight == 0) return gap < 0 ? Tails{0, 1} : Tails{1, 0};
  if (gap > 1) {
    const auto terms = [=](double n) { return Fraction{n * (a - n), gap + (2 * n + 1)}; };
    return from_upper(weight / continued_fraction(gap + 1, terms));
  }
  double term = 1, sum = 1;
  for (double n = a + 1; term > kNegligible * sum; ++n) sum += term *= x / n;
  return from_lower(weight / a * sum);
}

// The slope of the lower tail.
XT_OUT_OF_LINE double gamma_density(double a, double x) {
  if (!(a >= 0 && x >= 0)) return kNaN;
  if (a == 0 || is_inf(a) || is_inf(x)) return 0;
  if (x < 1 && a < kAsymptotic) return pow(x, a - 1) * exp(-x) * inverse_gamma(a);
  return x == 0 ? 0 : gamma_weight(a, x, x - a) / x;
}

// The shapes of a beta distribution and a point x in it. Of x and y = 1 - x, the smaller counts.
struct BetaPoint {
  double a, b, x, y;

  // (a + b) x - a
  double gap() const {
    const double sum = a + b, lost = larger(a, b) - sum + smaller(a, b);
    return x < y ? fma(sum, x, -a) + lost * x : fma(-sum, y, b) - lost * y;
  }

  // x**a y**b / beta(a, b)
  double weight(double gap) const {
    const double sum = a + b;
    if (sum < 2 * kAsymptotic) {
      return pow(x, a) * pow(y, b) * (inverse_gamma(a) / inverse_gamma(sum) * inverse_gamma(b));
    }
    const double peak = exp(-stirling_rest(sum)) * sqrt(sum) / kRootTwoPi;
    return gamma_weight(a, sum * x, gap) * (gamma_weight(b, sum * y, -gap) / peak);
  }
};

// Up to about the mean. The continued fraction is in the form of DiDonato and Morris, which takes
// the gap as it is, and so does not cancel.
inline Tails left_beta_tails(BetaPoint point, double gap) {
  const double a = point.a, b = point.b, x = point.x, y = point.y;
  // With b far below a, the upper tail is the large one.
  if (a < kSmallShape && a < 4 * b) {
    return small_shape_tails(a, a * log(x) + log_rising(b, a), x, b * x);
  }
  const double weight = point.weight(gap);
  if (weight == 0) return {0, 1};
  const auto terms = [=](double n) {
    const double before = 1 / (a + (2 * n - 1)), shared = n * ((b - n) * x * before);
    return Fraction{(a + (n - 1)) * before * ((a + b + (n - 1)) * x) * shared,
                    n + shared + (a + n) / (a + (2 * n + 1)) * (1 - gap + n * (1 + y))};
  };
  return from_lower(weight / continued_fraction(a / (a + 1) * (1 - gap), terms));
}

// For positive finite shapes.
XT_OUT_OF_LINE Tails beta_tails(BetaPoint point) {
  const auto [a, b, x, y] = point;
  if (x == 0 || y == 0) return {x, y};
  const double gap = point.gap(), least = smaller(a, b), ratio = least / larger(a, b);
  if (least >= kLargeShape) {
    const double distance = deviance(a, (a + b) * x, gap) + deviance(b, (a + b) * y, -gap);
    if (distance < kNearMean * least * (1 + ratio)) {
      const Tails tails = uniform_tails(least, ratio, distance, (gap > 0) == (a <= b));
      return a <= b ? tails : mirrored(tails);
    }
  }
  const bool left = gap <= y - x;
  const Tails tails = left_beta_tails(left ? point : BetaPoint{b, a, y, x}, left ? gap : -gap);
  return left ? tails : mirrored(tails);
}

inline bool is_beta_point(double a, double b, double x) {
  return a >= 0 && b >= 0 && x >= 0 && x <= 1 && !(a == b && (a == 0 || is_inf(a)));
}

XT_OUT_OF_LINE Tails beta_tails(double a, double b, double x) {
  if (!is_beta_point(a, b, x)) return {kNaN, kNaN};
  if (a == 0 || is_inf(b)) return from_lower(x > 0);
  if (b == 0 || is_inf(a)) return from_lower(x == 1);
  if (is_inf(a + b)) return beta_tails({0.5 * a, 0.5 * b, x, 1 - x});  // a step in either case
  return beta_tails({a, b, x, 1 - x});
}

XT_OUT_OF_LINE double beta_density(double a, double b, double x) {
  if (!is_beta_point(a, b, x)) return kNaN;
  if (a == 0 || b == 0 || is_inf(a + b)) return 0;
  const BetaPoint point = {a, b, x, 1 - x};
  const double weight = point.weight(point.gap());
  if (weight > 1e-300) return weight / (x * point.y);
  // The weight has a factor of x or y more, and so underflows first.
  const double left = a == 1 ? 0 : (a - 1) * log(x), right = b == 1 ? 0 : (b - 1) * log1p(-x);
  return larger(a, b) > 0x1p40 && x > 0 && x < 1 ? 0 : exp(left + right - log_beta(a, b));
}

// With more degrees of freedom than this, Student's distribution is the normal one.
constexpr double kNormalFreedom = 1e25;
// Past this many times the root of the degrees of freedom, its tail is a plain power.
constexpr double kPowerTail = 1e100;

// The lower tail of this point is the probability of |T| > t.
inline BetaPoint student_point(double df, double t) {
  const double square = t * t;
  return {0.5 * df, 0.5, df / (df + square), square / (df + square)};
}

XT_OUT_OF_LINE double student_cdf(double df, double t) {
  if (!(df > 0) || is_nan(t)) return kNaN;
  if (df > kNormalFreedom) return ndtr(t);
  const double tail = fabs(t) > kPowerTail * sqrt(df)
                          ? pow(sqrt(df) / fabs(t), df) * exp(-log_beta(0.5 * df, 0.5)) / df
                          : 0.5 * beta_tails(student_point(df, t)).lower;
  return t < 0 ? smaller(tail, 0.5) : larger(1 - tail, 0.5);
}

// Newton's method on the logarithms of t and of the mass inside or outside it. Both are concave, so
// from a bound on the side of too little mass it never overshoots.
XT_OUT_OF_LINE double student_quantile(double df, double p) {
  if (!(df > 0 && p >= 0 && p <= 1)) return kNaN;
  const double z = inverse_ndtr(p), outside = 2 * smaller(p, 1 - p), root = sqrt(df);
  if (df > kNormalFreedom || z == 0 || is_inf(z)) return z;
  const double half_beta = 0.5 * exp(log_beta(0.5 * df, 0.5));
  double t = root * pow(outside * (df * half_beta), -1 / df);
  if (!(t < kPowerTail * root)) return copysign(t, z);
  const bool central = outside > 0.5;
  if (central) {
    t = (1 - outside) * root * half_beta;
  } else if (df > 1) {
    t = smaller(t, sqrt(df * expm1(z * z / (df - 0.5))));  // Wallace's bound
  }
  for (int count = 0; count < 100; ++count) {
    const BetaPoint point = student_point(df, t);
    const Tails tails = beta_tails(point);
    const double mass = central ? tails.upper : tails.lower, slope = 2 * point.weight(point.gap());
    if (mass == 0 || slope == 0) break;
    const double rate = (central ? slope : -slope) / mass;
    const double step = log((central ? 1 - outside : outside) / mass) / rate;
    const double bend = 0.5 * step * (1 - (df + 1) * point.y - rate);
    t *= exp(fabs(bend) < 0.25 ? step / (1 + bend) : step);  // Halley's step, once it is safe
    if (fabs(step) + fabs(bend) < 4e-6) break;
  }
  return copysign(t, z);
}

}  // namespace
}  // namespace xt::ops
