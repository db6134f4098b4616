#pragma once

#include "compiler/onnx/operators.h"

/// What convolutions and poolings share: a window that slides.
namespace tunefarm::importer {

/// How a window slides along one spatial axis.
struct Slide {
  Expr input;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  Expr before = 0;
  Expr after = 0;
  Expr output = 0;
  bool overhangs = false;  ///< The last window may reach past the padding.

  std::int64_t reach() const { return (taps - 1) * dilation + 1; }

  /// The stretch of the padded input that windows touch.
  Expr covered() const { return (output - 1) * stride + reach(); }
};

using Window = std::vector<Slide>;

/// An attribute with as many values as `otherwise`, each at least `least`.
Integers list_attribute(const Node& node, const std::string& name, const Integers& otherwise,
                        std::int64_t least);

std::string auto_pad_of(const Node& node);

/// The node's attributes, with the output still open. `taps` serves where it gives no shape.
Window declared_window(const Node& node, const Integers& taps);

/// The same with its padding and its output worked out.
Window window_of(const Node& node, const Integers& taps);

const Operand& image_input(const Node& node);

/// `x` with `fill` around it, so that no window needs a test. Just `x` if none leaves it.
Operand padded(const Node& node, const Operand& x, const Window& window, const Expr& fill);

/// A stage that reduces over the window, still without a body, and its point in the padded input.
struct Sliding {
  Sliding(const std::string& role, Shape shape, const Window& window);

  Stage stage;
  Point point;
  Point source;
};

}  // namespace tunefarm::importer
