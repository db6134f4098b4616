#pragma once

#include "compiler/onnx/operators.h"

/// What the quantised operators share: between integer codes and the floats that they stand for.
namespace tunefarm::importer {

/// Where a node has a tensor's scale and zero point, and how they spread over it. Either is one
/// number, a list along `axis`, or has the tensor's own axes. A missing zero point is 0.
struct Scaling {
  std::size_t scale = 0;  ///< The numbers of the inputs.
  std::size_t zero = scale + 1;
  std::optional<std::int64_t> axis = {};  ///< It may count from the end.
  std::int64_t block = 0;  ///< So many steps along `axis` share each, unless it is 0.
};

/// Throws InputError unless input `scale` is of floats, which are finite if they are known.
void check_scale(const Node& node, std::size_t scale);

/// The floats that input `codes` stands for.
Operand dequantized(const Node& node, std::size_t codes, const Scaling& scaling);

/// Input `codes`, of 8 bits, less its zero point. The result is int16, unless that is 0.
Operand centered(const Node& node, std::size_t codes, std::size_t zero, std::int64_t axis);

/// The codes for `x`. They have the zero point's type, or without one that of `like`.
Operand quantized(const Node& node, const Operand& x, const Scaling& scaling, const Operand& like);

/// The codes, the scale and the zero point that span `x` and 0 in unsigned bytes.
Outputs quantized_to_fit(const Node& node, const Operand& x);

}  // namespace tunefarm::importer
