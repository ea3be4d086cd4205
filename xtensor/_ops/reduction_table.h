// Every reduction: XT_REDUCTION(name, method, typing, takes, if_empty, scans, fold).
//
// The columns are defined in reductions.h. The fold, of items of the type `T`, is from fold.h, or
// for the last three methods a MomentOf from moments.h. A reader defines XT_REDUCTION and includes
// this file, so it has no include guard.

// clang-format off
XT_REDUCTION(sum,         fold,           total,    kComputable, zero,  true,  Sum<T>)
XT_REDUCTION(prod,        fold,           total,    kComputable, one,   true,  Product<T>)
XT_REDUCTION(max,         fold,           same,     kComputable, error, true,  Max<T>)
XT_REDUCTION(min,         fold,           same,     kComputable, error, true,  Min<T>)
XT_REDUCTION(any,         fold,           truth,    kAnyDType,   zero,  false, Max<T>)
XT_REDUCTION(all,         fold,           truth,    kAnyDType,   one,   false, Min<T>)
XT_REDUCTION(argmax,      locate,         same,     kComputable, error, false, Max<T>)
XT_REDUCTION(argmin,      locate,         same,     kComputable, error, false, Min<T>)
XT_REDUCTION(norm,        power_sum,      floating, kReal,       zero,  false, MomentOf<Powers::second, kRoot>)
XT_REDUCTION(mean,        moment,         floating, kComputable, nan,   false, MomentOf<Powers::first>)
XT_REDUCTION(mean_square, moment,         floating, kReal,       nan,   false, MomentOf<Powers::second>)
XT_REDUCTION(var,         central_moment, floating, kReal,       nan,   false, MomentOf<Powers::both>)
XT_REDUCTION(std,         central_moment, floating, kReal,       nan,   false, MomentOf<Powers::both, kRoot>)
XT_REDUCTION(number_max,  fold,           same,     kRealFloating, error, false, WithoutNan<Max<T>>)
XT_REDUCTION(number_min,  fold,           same,     kRealFloating, error, false, WithoutNan<Min<T>>)
// clang-format on
