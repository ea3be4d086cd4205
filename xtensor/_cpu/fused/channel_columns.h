// A batch whose channels have short planes, as a matrix that is worked on down its columns.
#pragma once

#include "_cpu/fused/columns.h"

namespace xt::cpu::XT_ISA {
namespace {

// Column j belongs to channel j / plane % channels. A row holds several samples if one would fill
// few lanes. It then fits one strip, and the last row may be short.
template <class T>
class ChannelColumns {
 public:
  ChannelColumns(int64_t samples, int64_t channels, int64_t plane)
      : channels_(channels),
        plane_(plane),
        size_(samples * channels * plane),
        width_(channels * plane * samples_per_row(samples, channels * plane)),
        rows_(ceil_div(size_, width_)),
        height_(std::max(kTaskItems / std::min(width_, kStrip), ceil_div(rows_, kMaxBands))),
        bands_(ceil_div(rows_, height_)) {}

  int64_t width() const { return width_; }
  int64_t items_per_channel() const { return size_ / channels_; }

  // Calls `f(channel)` for each channel, on all threads.
  void each_channel(const auto& f) const { parallel_each(channels_, 8 * plane_, f); }

  void each_column_of(int64_t channel, const auto& f) const {
    for (int64_t first = channel * plane_; first < width_; first += channels_ * plane_) {
      for (int64_t column = first; column < first + plane_; ++column) f(column);
    }
  }

  // Calls `f(column, at)(item)` on every vector, where `at` counts from that column and that item.
  // So what belongs to a column is read once for several rows.
  void each(auto f) const {
    const int64_t width = width_, whole = size_ / width, span = 4 * kStrip;
    const int64_t height = 4 * ceil_div(kTaskItems, 4 * std::min(width, span));
    const int64_t spans = ceil_div(width, span);
    parallel_each(
        ceil_div(whole, height) * spans, height * std::min(width, span), [=](int64_t tile) {
          const int64_t column = tile % spans * span, first = tile / spans * height;
          for (int64_t row = first, end = std::min(whole, first + height); row < end; row += 4) {
            const int64_t start = row * width + column, stop = std::min(end, row + 4) * width;
            each_vector<T>(0, std::min(span, width - column), [=](auto at) {
              const auto of_item = f(column, at);
              for (int64_t item = start; item < stop; item += width) of_item(item);
            });
          }
        });
    each_vector<T>(0, size_ % width, [=](auto at) { f(0, at)(whole * width); });
  }

  // The first whole rows, as few as hold `count` items of each channel.
  ChannelColumns head(int64_t count) const {
    ChannelColumns head = *this;
    head.rows_ = head.height_ = std::min(size_ / width_, ceil_div(count, width_ / channels_));
    head.size_ = head.rows_ * width_, head.bands_ = 1;
    return head;
  }

  // Adds up the `K` vectors that `terms(column, at)(item)` gives, and calls `finish(channel,
  // sums)`.
  template <int K>
  void sum(auto terms, const auto& finish) const {
    const Scratch<double> partial(bands_ * K * width_);
    const int64_t strips = ceil_div(width_, kStrip), whole = size_ / width_;
    parallel_each(bands_ * strips, std::min(height_, rows_) * kStrip, [&](int64_t tile) {
      const int64_t band = tile / strips, column = tile % strips * kStrip, width = width_;
      const int64_t columns = std::min(kStrip, width - column);
      const int64_t end = std::min(rows_, (band + 1) * height_);
      const auto of_row = [=](int64_t row, auto at) {
        return terms(column, at)(row * width + column);
      };
      ColumnSums<T, K> sums;
      sums.add(band * height_, std::min(end, whole), columns, of_row);
      if (end > whole) {
        sums.add(whole, end, size_ % width, [=](int64_t row, auto at) {
          auto found = of_row(row, at);
          for (Vector<T>& term : found) term = at.within(term, 0);
          return found;
        });
      }
      for (int k = 0; k < K; ++k) {
        std::copy_n(sums.of[k], columns, &partial[(band * K + k) * width + column]);
      }
    });
    double* totals = partial.data();
    parallel_ranges(K * width_, ceil_div(4 * kTaskItems, bands_), [&](int64_t begin, int64_t end) {
      for (int64_t band = 1; band < bands_; ++band) {
        const double* more = totals + band * K * width_;
        for (int64_t i = begin; i < end; ++i) totals[i] += more[i];
      }
    });
    each_channel([&](int64_t channel) {
      std::array<double, K> sums{};
      each_column_of(channel, [&](int64_t column) {
        for (int k = 0; k < K; ++k) sums[k] += totals[k * width_ + column];
      });
      finish(channel, sums);
    });
  }

 private:
  static constexpr int64_t kMaxBands = 64;  // of rows, each of which has sums of its own

  static int64_t samples_per_row(int64_t samples, int64_t items) {
    return items < kStrip / 2 ? std::clamp<int64_t>(samples / 32, 1, kStrip / items) : 1;
  }

  int64_t channels_, plane_, size_, width_, rows_, height_, bands_;
};

// What each column has of its channel: a Standardiser, the weight, and the forward pass's bias or
// the backward pass's shift and tilt.
template <class T>
struct NormColumns : ChannelColumns<T> {
  using V = Vector<T>;
  enum Field { scale, centre, factor, offset, weight, bias, shift = bias, tilt, kFields };
  // The extra cache line keeps the fields from competing for the same sets of the cache.
  const int64_t pitch = 16 * (ceil_div(this->width(), 16) + 1);
  const Scratch<T> fields{kFields * pitch};

  using ChannelColumns<T>::ChannelColumns;

  // Sets the fields from `first` on.
  void set(int64_t channel, Field first, auto... values) const {
    this->each_column_of(channel, [=, to = &fields[first * pitch], step = pitch](int64_t column) {
      int64_t k = 0;
      ((to[k++ * step + column] = values), ...);
    });
  }
  auto reader() const {
    return [data = fields.data(), step = pitch](Field field, int64_t column, auto at) {
      return at(data + field * step + column);
    };
  }
  auto standardiser(const T* x) const {
    return [x, read = reader()](int64_t column, auto at) {
      const V by[] = {read(scale, column, at), -read(centre, column, at), read(factor, column, at),
                      read(offset, column, at)};
      return [=](int64_t item) { return fma(fma(at(x + item), by[0], by[1]), by[2], by[3]); };
    };
  }
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
