#pragma once

#include "compiler/graph/module.h"
#include "compiler/onnx/extents.h"
#include "compiler/onnx/limits.h"
#include "compiler/onnx/operand.h"

namespace tunefarm::importer {

/// The sizes of a module that is being imported.
///
/// One that has usual values is open: its range is as long as the model allows, so it gets shorter
/// as the import goes on. What was shown for the longer range still holds.
class SizeTable {
 public:
  /// `module` must outlive this.
  explicit SizeTable(Module& module) : module_(module), sizes_(module.function.body.sizes) {}
  SizeTable(const SizeTable&) = delete;
  SizeTable& operator=(const SizeTable&) = delete;

  /// The variable that the next size will have.
  Expr next() const;

  /// `shown` is the size in the model's names. Its usual values may shrink if they are a `guess`.
  Expr add(const Expr& shown, Range range, std::optional<Range> usual, bool guess);

  /// One that a run sets, within `limits`. It takes the values of those in `like`, if there are
  /// any.
  Expr add_computed(const std::string& role, const std::string& origin, const Shape& like,
                    Range limits = {0, kMaxOpenSize});

  const Ranges& ranges() const { return ranges_; }
  const Ranges& usual() const { return usual_; }
  std::size_t count() const { return sizes_.size(); }

  /// Whether it uses a size that a run sets, or one that came after the first `count`.
  bool is_computed(const Expr& extent) const;
  bool is_newer(const Expr& extent, std::size_t count) const;

  Expr canonical(const Expr& extent) { return extents_.canonical(extent); }

  void narrow(const std::string& size, Range range);

  /// Halves the open sizes of `expr` until it `holds`, if it does at their usual values.
  void narrow_until(const Expr& expr, const std::function<bool(const Ranges&)>& holds);

  /// Narrows what it can, so that a tensor of `shape` is within the limits, and quick to check.
  void make_room(const Shape& shape);

  /// "seq + 1" and "[batch, 3]", in the model's own names.
  std::string text(const Expr& extent) const;
  std::string text(const Shape& shape) const;

 private:
  std::vector<Size*> used_by(const Expr& expr) const;

  Module& module_;
  std::vector<Size>& sizes_;
  Ranges ranges_;
  Ranges usual_;
  std::set<std::string> guessed_;
  Extents extents_{ranges_, module_.zeros};
};

}  // namespace tunefarm::importer
